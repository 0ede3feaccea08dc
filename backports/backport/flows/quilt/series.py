"""Reads quilt's `series` file."""

from __future__ import annotations

import os
import re
from pathlib import Path

from msgspec import Struct

from backport.errors import InputError
from backport.model import limits
from backport.model.paths import path_fault

SERIES = "series"
_PLACES = (SERIES, f"debian/patches/{SERIES}", f"patches/{SERIES}")


class Entry(Struct, frozen=True):
    name: str
    strip: int = 1
    is_reversed: bool = False


def find_series(path: Path) -> Path:
    """The file itself, its folder, or a source tree that has one in a usual place."""
    found = next((place for place in (path, *(path / place for place in _PLACES)) if place.is_file()), None)
    if found is None:
        raise InputError("there is no series file here", where=str(path), hint=f"Looked for {', '.join(_PLACES)}.")
    return found


def read_series(path: Path) -> list[Entry]:
    limits.check_size(path.stat().st_size, limits.MAX_PATCH_BYTES, str(path))
    entries: dict[str, Entry] = {}
    for number, line in enumerate(os.fsdecode(path.read_bytes()).removeprefix("\ufeff").split("\n"), 1):
        if words := re.split(r"(?:^|\s)#", line)[0].split():
            entry = _entry(words[0], " ".join(words[1:]), f"{path}:{number}")
            if entries.setdefault(entry.name, entry) is not entry:
                raise InputError(f"{entry.name} is listed twice", where=f"{path}:{number}")
    return list(entries.values())


def _entry(name: str, options: str, where: str) -> Entry:
    name = name.removeprefix("./")
    if fault := path_fault(name):
        raise InputError(f"the path {name} {fault}", where=where)
    if unknown := re.sub(r"-p ?\d{1,2}\b|-R\b", "", options).strip():
        raise InputError(f"{name} has the unknown option {unknown}", where=where, hint="A series may give -pN and -R.")
    strip = re.search(r"-p ?(\d+)", options)
    return Entry(name, int(strip[1]) if strip else 1, "-R" in options)
