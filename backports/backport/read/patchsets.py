"""Patch sets on disk: `NAME/VERSION/patch.yaml`, and what lies beside it."""

from __future__ import annotations

import gzip
import hashlib
import zlib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from backport.errors import InputError
from backport.formats.patchset import PatchSet, PortSpec
from backport.model import limits
from backport.model.change import Change
from backport.model.fix import Fix, Port
from backport.read.folders import folder_digest, shipped
from backport.system import yamlfile

SPEC = "patch.yaml"
PORTS = "ports"
BASES = "base"


def load(folder: Path) -> Fix:
    spec = yamlfile.load(folder / SPEC, PatchSet)
    if spec.edits or spec.prerequisites or spec.not_affected:
        from backport.patterns.validate import validate

        validate(spec, str(folder / SPEC))
    changes = [change for name in spec.diffs for change in read_patch_file(folder / name)]
    if changes and (spec.bases or spec.commits):
        from backport.patch.patchfile import with_images

        if spec.bases or all(file.old_path is None for file in changes[0].files):
            changes[0] = with_images(changes[0], lambda path: _base(folder, spec.bases.get(path)))
    ports = tuple(
        Port(path.stem, yamlfile.load(path, PortSpec), _resolution(path.with_suffix(".patch")))
        for path in sorted((folder / PORTS).glob("*.yaml"))
    )
    digest = folder_digest(folder, without=(PORTS,))
    return Fix(f"{spec.name}@{spec.version}", "patch-set", spec, digest, tuple(changes), folder, ports)


def read_patch_file(path: Path) -> list[Change]:
    from backport.patch.patchfile import read_patch

    return read_patch(patch_bytes(path), str(path))


def patch_bytes(path: Path) -> bytes:
    """At most one byte past the limit, which is enough for the reader to refuse the file."""
    try:
        with path.open("rb") as stream:
            return stream.read(limits.MAX_PATCH_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", where=str(path)) from error


def _resolution(path: Path) -> Change:
    """A port that keeps the fork's side of every conflict has an empty patch."""
    return Change(()) if path.is_file() and not path.stat().st_size else read_patch_file(path)[0]


def _base(folder: Path, digest: str | None) -> bytes | None:
    if digest is None:
        return None
    path = folder / BASES / f"{digest}.gz"
    hint = "Restore the patch set from version control, or record it again."
    try:
        with gzip.open(path) as stream:
            data = stream.read(limits.MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot be read: {error}", where=str(path), hint=hint) from error
    if hashlib.sha256(data).hexdigest() != digest:
        raise InputError("does not have the digest that its name gives", where=str(path), hint=hint)
    return data


class Library:
    """The patch sets of some folders, and the shipped ones. The first folder that has a version provides it.

    Only what is asked for is loaded, so one faulty patch set does not stop the use of the others.
    """

    def __init__(self, folders: Iterable[Path] = ()) -> None:
        self.folders = (*folders, shipped("patches"))
        self._loaded: dict[str, list[Fix]] = {}

    @cached_property
    def _index(self) -> dict[str, dict[int, Path]]:
        index: dict[str, dict[int, Path]] = {}
        for root in self.folders:
            for folder in version_folders(root.absolute()):
                if folder.name.isdecimal():
                    name, version = folder.parent.name, int(folder.name)
                else:
                    spec = yamlfile.load(folder / SPEC, PatchSet)
                    name, version = spec.name, spec.version
                index.setdefault(name, {}).setdefault(version, folder)
        return index

    def names(self) -> list[str]:
        return sorted(self._index)

    def versions(self, name: str) -> list[Fix]:
        """Oldest first."""
        if name not in self._loaded:
            folders = sorted(self._index.get(name, {}).items())
            self._loaded[name] = [_load_as(f"{name}@{version}", folder) for version, folder in folders]
        return self._loaded[name]

    def all(self) -> list[Fix]:
        return [fix for name in self.names() for fix in self.versions(name)]

    def latest(self) -> list[Fix]:
        return [self.versions(name)[-1] for name in self.names()]

    def find(self, label: str) -> Fix | None:
        """By `NAME@VERSION`, or the latest version by `NAME`."""
        name, at, _ = label.partition("@")
        return next((fix for fix in reversed(self.versions(name)) if not at or fix.label == label), None)


def version_folders(root: Path) -> list[Path]:
    """The folder may hold patch sets, be one, or be one version of one."""
    found = (path.parent for depth in ("", "*/", "*/*/") for path in sorted(root.glob(depth + SPEC)))
    return [folder for folder in found if not any(part.startswith(".") for part in folder.relative_to(root).parts)]


def _load_as(label: str, folder: Path) -> Fix:
    fix = load(folder)
    if fix.label != label:
        raise InputError(
            f"name and version say {fix.label}, and the folders say {label}",
            where=str(folder / SPEC),
            hint="A patch set lives in NAME/VERSION/. Change the file or move it.",
        )
    return fix
