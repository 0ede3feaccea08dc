"""Which paths may be written: those that stay inside the target and out of `.git`."""

from __future__ import annotations

import os
import re

from backport.errors import InputError
from backport.model import limits

# macOS ignores these code points in a name. Windows ignores trailing dots and spaces, and knows `.git` as GIT~1.
_IGNORABLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_GIT_FOLDER = re.compile(r"(^|[/\\])(\.git|git~1)[. ]*($|[/\\:])", re.IGNORECASE)


def check_path(path: str) -> None:
    """Refuse anything but a plain relative path with forward slashes."""
    if fault := path_fault(path):
        raise InputError(f"this path {fault}", where=path[:200] or '""')


def path_fault(path: str) -> str | None:
    parts = path.split("/")
    if path.startswith("/"):
        return "is absolute, so it lies outside the target"
    if ".." in parts:
        return "contains `..`, so it may lie outside the target"
    if "" in parts or "." in parts or "\0" in path:
        return "is not a plain relative path"
    if _GIT_FOLDER.search(_IGNORABLE.sub("", path)):
        return "leads into .git"
    if len(parts) > limits.MAX_PATH_DEPTH:
        return f"is nested deeper than the limit of {limits.MAX_PATH_DEPTH}"
    try:
        encoded = os.fsencode(path)
    except UnicodeError:
        return "cannot be spelt on this file system"
    if len(encoded) > limits.MAX_PATH_BYTES or max(map(len, encoded.split(b"/"))) > limits.MAX_NAME_BYTES:
        return f"is longer than the limit of {limits.MAX_PATH_BYTES} bytes, or {limits.MAX_NAME_BYTES} for one name"
    return None


def parents(path: str) -> list[str]:
    """The folders above a path, outermost first."""
    return [path[:index] for index, character in enumerate(path) if character == "/"]
