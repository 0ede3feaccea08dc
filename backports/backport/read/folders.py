"""The folders that hold patch sets and adapters."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def shipped(name: str) -> Path:
    """A wheel has the data inside the package, and a checkout at its top."""
    packaged = _PACKAGE / "_data" / name
    return packaged if packaged.is_dir() else _PACKAGE.parents[1] / name


def tool_digest() -> str:
    """The digest of the tool's own source, so that an answer cached by another version is not reused."""
    return folder_digest(_PACKAGE, without=("_data",))


def folder_digest(folder: Path, without: tuple[str, ...] = ()) -> str:
    """The SHA-256 of a `sha256sum` listing of the files, sorted by path. Hidden files and bytecode do not count."""
    rows = {}
    for path in folder.rglob("*"):
        parts = path.relative_to(folder).parts
        hidden = any(part.startswith(".") or part == "__pycache__" for part in parts)
        if not hidden and parts[0] not in without and path.is_file():
            rows[os.fsencode("/".join(parts))] = hashlib.sha256(path.read_bytes()).hexdigest().encode()
    return hashlib.sha256(b"".join(b"%b  %b\n" % (rows[name], name) for name in sorted(rows))).hexdigest()
