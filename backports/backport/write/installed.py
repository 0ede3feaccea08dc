"""Keeps the RECORD of an installed distribution true, so that scanners trust it and an uninstall takes every file."""

from __future__ import annotations

import csv
import io
import os
import re
from collections.abc import Iterable

from backport.model.steps import Step
from backport.model.tree import SYMLINK, File, Files
from backport.model.values import replace
from backport.read.installed import Distribution, Site, listed_hash, parse_row

_BYTECODE = re.compile(r"(.*/)?__pycache__/([^./]+)\.[^/]*pyc")


def listing_steps(site: Site, fixes: Iterable[Files]) -> list[Step]:
    """The steps that update each RECORD, given the files that each fix of a write changes, in order."""
    changed: dict[Distribution, dict[str, File | None]] = {}
    for files in fixes:
        for owner, paths in site.owners(files).items():
            changed.setdefault(owner, {}).update({site.prefix + path: files[path] for path in paths})
    return [_step(site, owner, _with_rows_of(files, owner.listing.data)) for owner, files in changed.items()]


def _step(site: Site, owner: Distribution, data: bytes) -> Step:
    if site.prefix:
        return Step({}, {}, outside={owner.info / "RECORD": data})
    path = f"{owner.info.name}/RECORD"
    return Step({path: replace(owner.listing, data=data)}, {path: owner.listing})


def _with_rows_of(files: Files, listing: bytes) -> bytes:
    """Other rows stay as they are. Those of the files' bytecode go, as the write deletes that."""
    rows = [(parse_row(line)[0], line) for line in listing.splitlines()]
    rows = [(path, line) for path, line in rows if _source_of(path) not in files]
    for path in sorted(files.keys() - dict(rows).keys()):
        place = next((number for number, (other, _) in enumerate(rows) if other > path), len(rows))
        rows.insert(place, (path, b""))
    lines = (_row(path, files[path]) if path in files else line for path, line in rows)
    newline = b"\r\n" if b"\r\n" in listing else b"\n"
    return b"".join(line + newline for line in lines if line)


def _source_of(path: str) -> str | None:
    found = _BYTECODE.fullmatch(path)
    return f"{found[1] or ''}{found[2]}.py" if found else None


def _row(path: str, file: File | None) -> bytes:
    """A deleted file has no row, and a link has one without a hash."""
    if file is None:
        return b""
    text = io.StringIO()
    facts = ("", "") if file.mode == SYMLINK else (listed_hash(file.data), len(file.data))
    csv.writer(text, lineterminator="").writerow((path, *facts))
    return os.fsencode(text.getvalue())
