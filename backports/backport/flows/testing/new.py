"""Makes a patch set of the user's own change, with a test to fill in."""

from __future__ import annotations

from pathlib import Path

from msgspec import Struct

from backport.errors import InputError
from backport.flows.committed import uncommitted_paths
from backport.flows.record import check_name, save_version
from backport.flows.workspace import OWN_PATCHES, Workspace
from backport.formats.regression import Regression
from backport.model.change import Change
from backport.model.fix import Fix
from backport.model.selection import Selection
from backport.model.tree import File, Overlay
from backport.model.values import replace
from backport.patch.diffs import changes_between
from backport.prove.evidence import code_files
from backport.prove.neighbours import changed_definitions, module_of
from backport.prove.own_tests import place_for
from backport.read import patchsets
from backport.read.commits import fix_from_git
from backport.read.fixes import fix_from_changes
from backport.read.trees import GitTree
from backport.system import disk

_TEST = '''\
"""The regression of {name}. It has to fail without the fix, by what the code does, and pass with it."""

import pytest
{imports}

def test_the_bug_is_gone():
    pytest.skip("fill this in: call {subject}, and assert what the fix puts right")
'''


class Created(Struct, frozen=True):
    """`test` is the file to fill in. It is None where the change brings tests of its own."""

    fix: Fix
    is_new: bool
    test: Path | None


def new_patch_set(
    workspace: Workspace, name: str, revision: str | None, title: str | None, into: Path | None
) -> Created:
    """Of the commit `revision`. Without one, of the uncommitted change, or else of the last commit."""
    check_name(name)
    fix = _own_change(workspace, name, revision)
    spec = replace(fix.spec, title=title or fix.spec.title)
    place = place_for(name)
    file_name = place.rpartition("/")[2]
    if fix.spec.regression is None:
        spec = replace(spec, regression=Regression(kind="pytest", tests=(place,), files={place: file_name}))
    into = into or workspace.target.folder / next(iter(workspace.config.patches), OWN_PATCHES)
    earlier = patchsets.Library([into]).versions(name)
    saved, is_new = save_version(replace(fix, spec=spec), name, into)
    if fix.spec.regression or saved.folder is None:
        return Created(saved, is_new, None)
    if is_new:
        filled_in = earlier[-1].folder / file_name if earlier and earlier[-1].folder else None
        text = filled_in.read_bytes() if filled_in and filled_in.is_file() else _test_to_fill_in(workspace, fix, name)
        disk.put(saved.folder / file_name, File(text))
    return Created(patchsets.load(saved.folder), is_new, saved.folder / file_name)


def _own_change(workspace: Workspace, name: str, revision: str | None) -> Fix:
    target = workspace.target
    if target.git is None or target.head is None or target.prefix:
        hint = "Run it at the top of a git checkout. For a patch file, use `backport record FILE --name NAME`."
        raise InputError("there is no commit to compare the change with", where=str(target.folder), hint=hint)
    takes = Selection(workspace.options.include, workspace.options.exclude).takes
    own = tuple(f"{folder.rstrip('/')}/" for folder in workspace.config.patches)
    paths = [path for path in uncommitted_paths(target) if takes(path) and not path.startswith(own)]
    if revision or not paths:
        return fix_from_git(target.git, revision or target.head, takes)
    files = changes_between(GitTree(target.git, target.head), {path: target.tree.read(path) for path in paths})
    return fix_from_changes([Change(tuple(files))], name)


def _test_to_fill_in(workspace: Workspace, fix: Fix, name: str) -> bytes:
    """It imports the changed definitions that exist on both sides, so that it loads without the fix too."""
    files = [file for file in fix.changes[0].files if file.old_path and file.old_path == file.new_path]
    before = Overlay(workspace.tree, {file.path: File(file.old or b"") for file in files})
    after = Overlay(workspace.tree, {file.path: File(file.new or b"") for file in files})
    definitions = changed_definitions(before, after, code_files(file.path for file in files))
    old = {
        (path, found.partition(".")[0]) for path, found in changed_definitions(after, before, code_files(before.files))
    }
    lines = set()
    for path, definition in definitions:
        top = definition.partition(".")[0]
        if module := module_of(path, after, workspace.adapter):
            lines.add(f"from {module} import {top}" if top and (path, top) in old else f"import {module}")
    subject = next((definition for _, definition in definitions if definition), "the changed code")
    imports = "".join(f"\n{line}" for line in sorted(lines, key=lambda line: (line.startswith("from"), line)))
    return _TEST.format(name=name, imports=imports + "\n" * bool(lines), subject=subject).encode()
