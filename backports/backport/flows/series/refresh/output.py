"""Writes the new patches. A file that is replaced or removed is first kept as `NAME.orig`."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from backport.errors import InputError
from backport.flows.record import save_refreshed
from backport.flows.series.refresh.inputs import Source
from backport.flows.series.refresh.report import PatchReport, Refreshed
from backport.flows.series.refresh.text import NewPatch, patch_text, rejects_text
from backport.model.fix import Fix
from backport.model.tree import File
from backport.model.values import replace
from backport.read.folders import shipped
from backport.read.patchsets import Library
from backport.system import disk


class Output:
    """Where the patches go: in place, or into a folder, in which they keep their places relative to each other."""

    def __init__(self, sources: Sequence[Source], folder: Path | None, library: Library) -> None:
        self._sources, self._folder, self._library = sources, folder, library
        parents = [_absolute((one.series or one.path).parent) for one in sources if not one.patch_set]
        self._top = Path(os.path.commonpath(parents)) if parents else Path()

    def check(self) -> None:
        """Raises what would stop the writing, before any work is done."""
        for source in self._sources:
            fix, rejects = source.patch_set, self._rejects(source)
            if fix and source.path.is_relative_to(shipped("patches")):
                raise InputError(
                    f"{fix.label} is a shipped patch set", hint="Record it under a name of your own first."
                )
            if fix and not self._folder and source.path.parts[-2:] != (fix.spec.name, str(fix.spec.version)):
                message = "is not in a folder NAME/VERSION, so its next version has no place"
                raise InputError(message, where=str(source.path), hint="Name one with --output.")
            if not self._folder and os.path.lexists(rejects):
                hint = "It holds changes that the patch lacks. Carry them, or move the file away."
                raise InputError("is left from an earlier refresh", where=str(rejects), hint=hint)
            for place in (rejects,) if fix else (rejects, self._place(source.path)):
                if place.is_dir():
                    raise InputError("is a folder, and a file has to go there", where=str(place))

    def write(self, patches: Sequence[NewPatch], base_name: str) -> Refreshed:
        files: dict[Path, bytes | None] = {}
        reports: list[PatchReport] = []
        for new in patches:
            source, report = new.old.source, new.report
            files[self._rejects(source)] = rejects_text(new, base_name) if new.rejected else None
            if not source.patch_set:
                files[self._place(source.path)] = None if new.is_empty else patch_text(new)
                report = replace(report, output=None if new.is_empty else str(self._place(source.path)))
            reports.append(replace(report, rejects=str(self._rejects(source)) if new.rejected else None))
        all_series = list(dict.fromkeys(source.series for source in self._sources if source.series))
        for series in all_series:
            gone = [new.old.source.path for new in patches if new.is_empty and new.old.source.series == series]
            files[self._place(series)] = _without_entries(series, gone)
        backups = _replace_files(files)
        for new, report in zip(patches, reports, strict=True):
            if new.old.source.patch_set and not new.is_empty:
                saved = self._save_patch_set(new.old.source.patch_set, new)
                report.output, report.version = str(saved.folder), saved.label
        return Refreshed(patches=reports, series=[str(self._place(one)) for one in all_series], backups=backups)

    def _place(self, path: Path) -> Path:
        return self._folder / _absolute(path).relative_to(self._top) if self._folder else path

    def _library_folder(self, source: Source) -> Path:
        return self._folder or source.path.parents[1]

    def _rejects(self, source: Source) -> Path:
        if source.patch_set:
            return self._library_folder(source) / f"{source.patch_set.spec.name}.rej"
        place = self._place(source.path)
        return place.with_name(f"{place.name}.rej")

    def _save_patch_set(self, old: Fix, new: NewPatch) -> Fix:
        """What was rejected is listed as left out, so that the new version is never taken for the whole fix."""
        left_out = tuple(sorted({*old.spec.left_out, *(report.path for _, report in new.rejected)}))
        changes = tuple(commit.change for commit in new.commits if commit.sections)
        fix = replace(old, changes=changes, spec=replace(old.spec, left_out=left_out))
        return save_refreshed(fix, self._library_folder(new.old.source), [old, *self._library.versions(old.spec.name)])


def _absolute(path: Path) -> Path:
    """With its folders resolved. The file itself may be a link, and keeps its name."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _without_entries(series: Path, gone: Sequence[Path]) -> bytes:
    """The series with these patches commented out."""
    data = series.read_bytes()
    for path in gone:
        name = re.escape(os.fsencode(path.relative_to(series.parent)))
        data = re.sub(rb"(?m)^(\xef\xbb\xbf)?([ \t]*(?:\./)?%b)(?!\S)" % name, rb"\1# nothing is left of \2", data)
    return data


def _replace_files(files: dict[Path, bytes | None]) -> list[str]:
    """Returns the backups. All are made before anything is replaced. None removes a file."""
    changed = {path: data for path, data in files.items() if data != (path.read_bytes() if path.is_file() else None)}
    backups = [_back_up(path) for path in changed if path.is_file()]
    for path, data in sorted(changed.items(), key=lambda item: item[0].suffix != ".rej"):
        if data is None:
            path.unlink()
        else:
            disk.put(path, File(data))
    return [str(backup) for backup in backups]


def _back_up(path: Path) -> Path:
    """An earlier backup is never replaced."""
    names = itertools.chain([f"{path.name}.orig"], (f"{path.name}.{number}.orig" for number in itertools.count(2)))
    backup = next(place for place in map(path.with_name, names) if not os.path.lexists(place))
    disk.put(backup, File(path.read_bytes()))
    return backup
