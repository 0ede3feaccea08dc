"""Turns each patch of a quilt series into a patch set."""

from __future__ import annotations

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from backport.errors import InputError
from backport.flows.quilt.dep3 import kept_fields, origin_of
from backport.flows.quilt.series import Entry, find_series, read_series
from backport.flows.record import save_version
from backport.model import limits
from backport.model.fix import Fix
from backport.model.reverse import reverse
from backport.model.values import replace
from backport.patch.diffs import format_diff
from backport.patch.patchfile import read_described
from backport.read.fixes import fix_from_changes
from backport.read.patchsets import Library

# Like quilt, this goes by the name's ending.
_UNPACKERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".tgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".lzma": lzma.open,
}


def import_series(source: Path, into: Path) -> list[tuple[Fix, bool]]:
    """The patch sets in the series' order, and whether each is new. Nothing is saved unless every patch can be read."""
    series = find_series(source)
    taken = set(Library().names())
    fixes: dict[str, Fix] = {}
    for entry in read_series(series):
        name = _free_name(entry.name, taken)
        taken.add(name)
        fixes[name] = _read(series.parent / entry.name, entry, name)
    if not fixes:
        raise InputError("the series lists no patch", where=str(series))
    return [save_version(fix, name, into) for name, fix in fixes.items()]


def _free_name(file_name: str, taken: set[str]) -> str:
    ending = Path(file_name).suffix
    stem = re.sub(r"\.(?:patch|diff)$", "", file_name.removesuffix(ending) if ending in _UNPACKERS else file_name)
    stem = re.sub(r"[^A-Za-z0-9._-]+", "-", stem).strip("._-")[:90] or "patch"
    return next(name for name in (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 3))) if name not in taken)


def _content(path: Path) -> bytes:
    """At most one byte past the limit is unpacked, which is enough for the reader to refuse it."""
    try:
        with _UNPACKERS.get(path.suffix, open)(path, "rb") as stream:
            return bytes(stream.read(limits.MAX_PATCH_BYTES + 1))
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"is in the series and cannot be read: {cause}", where=str(path)) from error


def _read(path: Path, entry: Entry, name: str) -> Fix:
    described = read_described(_content(path), str(path), entry.strip)
    changes = [each.change for each in described]
    if entry.is_reversed:
        changes = [reverse(change) for change in reversed(changes)]
    for change in changes:
        format_diff(change.files)  # It refuses what could not be saved.
    fields = described[0].fields
    fix = fix_from_changes(changes, name, origin=origin_of(fields))
    return replace(fix, spec=replace(fix.spec, headers=kept_fields(fields)))
