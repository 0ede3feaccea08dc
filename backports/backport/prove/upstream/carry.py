"""Chooses the version of each test file that both sides of a proof get, and the tests in it to run."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator

from msgspec import Struct

from backport.adapt.paths import fork_path
from backport.adapt.rewrite import adapt
from backport.model.adapter import Adapter
from backport.model.change import FileChange
from backport.model.fix import Fix
from backport.model.roles import is_in_test_suite
from backport.model.tree import File, Files, Tree
from backport.model.values import replace
from backport.prove.python import content
from backport.prove.scratch import available_files
from backport.prove.upstream.touched import Part, changed_parts, parts_of, touched_tests


class UpstreamTests(Struct, frozen=True):
    """`tests` gives upstream's name for each of the fork's test files or ids. `files` go into both sides.

    `selected` names the tests to run in a file. A file that it does not list runs whole.
    """

    tests: dict[str, str]
    files: dict[str, File]
    selected: dict[str, list[str]]


def carry_tests(fix: Fix, adapter: Adapter, before: Tree, written: Files) -> UpstreamTests:
    """Takes a file as the fix has `written` it, or the fork's if that has the change, or else upstream's."""
    assert fix.spec.regression
    files = {path: file for path, file in written.items() if file and is_in_test_suite(path)}
    changed: dict[str, set[str]] = {}
    only_removes = bool(fix.changes)
    for file in _changed_test_files(fix, adapter, before):
        ours = before.read(file.path)
        old, new = _images(file, ours, written.get(file.path))
        if new is None:
            continue
        parts = changed_parts(old, new) if file.path.endswith(".py") else {}
        only_removes &= file.path.endswith(".py") and bool(parts_of(old).keys() - parts_of(new).keys())
        changed.setdefault(file.path, set()).update(parts)
        if file.path not in written and not (ours and _has_change(ours.data, old, new, parts)):
            files[file.path] = File(new, file.new_mode)

    tests, selected = {}, {}
    for test in fix.spec.regression.tests:
        theirs, separator, rest = test.partition("::")
        path = fork_path(theirs, adapter, before)
        source = files[path].data if path in files else content(before, path)
        is_fix_without_it = path not in changed and any(f.path == theirs for c in fix.changes for f in c.files)
        if source and not is_fix_without_it:
            tests[path + separator + rest] = test
            in_support = (names for other, names in changed.items() if _supports(other, path, source))
            if not rest and (names := touched_tests(source, set().union(*in_support))) is not None:
                selected[path] = names
    if not any(selected.values()) and not only_removes:
        # The fix changed data or something else that tests reach in ways that cannot be followed.
        selected = {}
    tests = {test: theirs for test, theirs in tests.items() if selected.get(test) != []}
    return UpstreamTests(tests, files, {path: names for path, names in selected.items() if names})


def missing_support(fix: Fix, adapter: Adapter, tree: Tree, tests: UpstreamTests) -> dict[str, File]:
    """What upstream has in these tests' suites and the fork lacks, as an installed package lacks all of it."""
    upstream = fix.changes[-1].tree if fix.changes else None
    if upstream is None:
        return {}
    tops = {test.partition("/")[0] for test in tests.tests.values()}
    theirs = (path for path in upstream.paths() if path.partition("/")[0] in tops or path.endswith(".py"))
    places = {path: fork_path(path, adapter) for path in theirs if is_in_test_suite(path)}
    present = {*tree.paths(), *tests.files}
    lacking = [path for path, place in places.items() if place not in present]
    return {places[path]: file for path, file in available_files(upstream, lacking)}


def _changed_test_files(fix: Fix, adapter: Adapter, tree: Tree) -> Iterator[FileChange]:
    for change in fix.changes:
        theirs = replace(change, files=tuple(file for file in change.files if is_in_test_suite(file.path)))
        yield from (file for file in adapt(theirs, adapter, tree).change.files if file.new_path)


def _images(file: FileChange, ours: File | None, written: File | None) -> tuple[bytes, bytes | None]:
    """The file without the change and with it. A patch file has only hunks, so the fork's text fills in the rest."""
    if file.new is not None:
        return file.old or b"", file.new
    if written:
        return ours.data if ours else b"", written.data
    sides = [(b"".join(hunk.old), b"".join(hunk.new)) for hunk in file.hunks]
    if file.old_path is None:
        return b"", b"".join(new for _, new in sides)
    if not ours or not all(new in ours.data for _, new in sides):
        return b"", None
    without = ours.data
    for old, new in sides:
        without = without.replace(new, old, 1)
    return without, ours.data


def _has_change(ours: bytes, old: bytes, new: bytes, changed: dict[str, Part]) -> bool:
    if not changed:
        return ours != old or old == new
    found = parts_of(ours)
    return all(name in found and found[name].code == part.code for name, part in changed.items())


def _supports(other: str, test: str, source: bytes) -> bool:
    """Whether the test file can see the names of the other file."""
    folder, name = posixpath.split(other)
    if name == "conftest.py":
        return not folder or test.startswith(f"{folder}/")
    return other == test or name.removesuffix(".py").encode() in source
