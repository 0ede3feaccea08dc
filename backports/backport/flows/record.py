"""Keeps a fix as a patch set that needs nothing else: its diff, and the files as upstream had them before."""

from __future__ import annotations

import gzip
import hashlib
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec

from backport.errors import InputError
from backport.flows.workspace import OWN_PATCHES, Workspace
from backport.formats.common import Name
from backport.model.fix import Fix
from backport.model.selection import Selection, select
from backport.model.tree import File
from backport.model.values import replace
from backport.patch.diffs import format_diff
from backport.read.fixes import DIFF, content_digest, fix_from_changes
from backport.read.patchsets import BASES, SPEC, Library, load
from backport.system import disk, yamlfile


def check_name(name: str) -> None:
    try:
        msgspec.convert(name, Name)
    except msgspec.ValidationError:
        hint = "Use up to 100 letters, digits, dots, dashes and underscores, and start with a letter or digit."
        raise InputError(f"`{name}` cannot be a name", hint=hint) from None


def record(workspace: Workspace, revision: str, name: str, into: Path | None) -> tuple[Fix, bool]:
    """The patch set, and whether it is new."""
    check_name(name)
    selection = Selection(workspace.options.include, workspace.options.exclude)
    if revision == "-" or (Path(revision).is_file() and not workspace.source):
        fix = workspace.fix(revision, Path())
        changes, left_out = select(fix.changes, lambda file: selection.takes(file.path))
        for file in (file for change in changes for file in change.files):
            if file.new_path is None and not file.has_images:
                message = f"the patch deletes {file.path} and leaves out what was in it, as `git diff -D` does"
                raise InputError(message, where=revision, hint="Give --base the release that it was made for.")
        fix = fix_from_changes(changes, fix.label, left_out=sorted({*fix.spec.left_out, *left_out}))
    else:
        fix = workspace.upstream_fix(revision, selection.takes)
    return save_version(fix, name, into or workspace.target.folder / next(iter(workspace.config.patches), OWN_PATCHES))


def save(fix: Fix, name: str, into: Path) -> Fix:
    """The same change again gives the latest version back, and another change makes the next."""
    return save_version(fix, name, into)[0]


def save_version(fix: Fix, name: str, into: Path) -> tuple[Fix, bool]:
    """The patch set, and whether it is new. It is read back before it takes its place."""
    check_name(name)
    if not any(change.files for change in fix.changes):
        why = "every file that it changes was left out" if fix.spec.left_out else "it changes no file"
        raise InputError(f"there is nothing to record in {fix.label}: {why}")
    versions = Library([into]).versions(name)
    if name in Library().names():
        raise InputError(f"`{name}` is the name of a shipped patch set", hint="Choose another.")
    version = versions[-1].spec.version + 1 if versions else 1
    into.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=into) as scratch:
        draft = Path(scratch, "draft")
        _write_draft(draft, fix, name, version)
        digest = content_digest(load(draft).changes)
        if versions and digest == content_digest(versions[-1].changes):
            return versions[-1], False
        (into / name).mkdir(exist_ok=True)
        return load(draft.rename(into.absolute() / name / str(version))), True


def save_refreshed(fix: Fix, into: Path, versions: Sequence[Fix]) -> Fix:
    """A patch set with new changes, as the version after all `versions` and those in `into`.

    Its regression, ports and other files come along. If the latest version has these changes, that is returned.
    """
    name, source = fix.spec.name, fix.folder or Path()
    latest = max([*versions, *Library([into]).versions(name)], key=lambda other: other.spec.version)
    is_same = (
        content_digest(fix.changes) == content_digest(latest.changes) and fix.spec.left_out == latest.spec.left_out
    )
    if is_same and latest.folder and latest.folder.resolve().is_relative_to(into.resolve()):
        return latest
    version = latest.spec.version + 1
    (into / name).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=into) as scratch:
        draft = Path(scratch, "draft")
        shutil.copytree(source, draft, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.rmtree(draft / BASES, ignore_errors=True)
        for diff in fix.spec.diffs:
            (draft / diff).unlink()
        _write_draft(draft, fix, name, version)
        load(draft)
        return load(draft.rename(into.absolute() / name / str(version)))


def _write_draft(draft: Path, fix: Fix, name: str, version: int) -> None:
    for path, data in _files(fix, name, version).items():
        disk.put(draft / path, File(data))


def _files(fix: Fix, name: str, version: int) -> dict[str, bytes]:
    """The old files are compressed and named by digest, so that no linter, test run or hook takes them for source."""
    diffs = [DIFF] if len(fix.changes) == 1 else [f"change-{n}.patch" for n in range(1, len(fix.changes) + 1)]
    files = {path: format_diff(change.files) for path, change in zip(diffs, fix.changes, strict=True)}
    bases = {}
    if all(file.has_images for file in fix.changes[0].files):
        for file in fix.changes[0].files:
            if file.old_path is not None and file.old is not None:
                bases[file.old_path] = hashlib.sha256(file.old).hexdigest()
                files[f"{BASES}/{bases[file.old_path]}.gz"] = gzip.compress(file.old, mtime=0)
    spec = replace(fix.spec, name=name, version=version, diffs=tuple(diffs), bases=bases)
    return files | {SPEC: yamlfile.dump(spec).encode(), ".gitattributes": b"* -text -whitespace\n"}
