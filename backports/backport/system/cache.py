"""Where downloads and cached answers live. Everything there can be deleted at any time."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

import msgspec


def cache_folder(name: str) -> Path:
    """A sub-folder of `$BACKPORT_CACHE`, or of `backport` in the user's cache. It is created if need be."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("BACKPORT_CACHE") or user_cache / "backport") / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def digest_of(*values: object) -> str:
    """A key for whatever was computed from these values."""
    return hashlib.sha256(ascii(msgspec.to_builtins(values)).encode()).hexdigest()
