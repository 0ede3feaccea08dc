"""Takes files that a person or a program made of a conflict, and works out how much of the fix they hold."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from backport.decide.assessment import Assessment
from backport.merge.markers import has_markers
from backport.model.outcome import Merged
from backport.model.roles import is_product
from backport.model.tree import File, Files
from backport.model.values import replace
from backport.plan.build import with_merge
from backport.plan.carry import differing
from backport.plan.model import Plan
from backport.result import HunkResult, Problem
from backport.syntax.lines import split_lines
from backport.syntax.sequences import diff
from backport.syntax.tokens import lexicon_of

_NEARBY_LINES = 3


class Resolution(Struct, frozen=True):
    """`files` are the answer. `unresolved` are the same files with all that merged, and the fork's side of the rest."""

    files: Files
    unresolved: Files
    by: str


def with_resolution(stopped: Assessment, resolution: Resolution) -> Assessment:
    """The fix with these files as the answer to its conflicts. They are checked like any other merge."""
    plan = stopped.plan
    files = differing(resolution.files, plan.tree)
    if problems := _objections(plan, files):
        found = replace(plan.found, conflicts=problems)
    else:
        hunks = [hunk for hunk in plan.found.hunks if hunk.path in files]
        hunks += _resolved_hunks(plan, files, resolution)
        left_out = sorted({*plan.found.left_out, *_dropped_paths(plan, files, resolution)})
        plan = with_merge(replace(plan, found=replace(plan.found, left_out=left_out)), Merged(files=files, hunks=hunks))
        found = plan.found
    evidence = replace(stopped.evidence, merge=found, record=None, history=None, obstacles=())
    return Assessment(plan, evidence, stopped.policy)


def _objections(plan: Plan, files: Files) -> list[Problem]:
    marked = (path for path, file in files.items() if file and _has_new_markers(plan.tree.read(path), file))
    if problems := [Problem(kind="markers", message="still has conflict markers", path=path) for path in marked]:
        return problems
    stopped_in = [*(one.path for one in plan.conflicts), *(one.path or "" for one in plan.found.check_failures)]
    is_about_code = any(map(is_product, stopped_in))
    changes_code = any(
        is_product(path) and list(_code_edits(path, plan.tree.read(path), files[path])) for path in files
    )
    if files and (changes_code or not is_about_code):
        return []
    hint = "Put the fix in. If the fork does not need it, run `backport abort`, and `backport decline` it."
    return [Problem(kind="nothing-to-carry", message="the resolution leaves the fork's code as it was", hint=hint)]


def _has_new_markers(before: File | None, after: File) -> bool:
    """A file may document markers, so only lines that it did not have count."""
    known = set(before.data.split(b"\n")) if before and has_markers(before.data) else set()
    return has_markers(b"\n".join(line for line in after.data.split(b"\n") if line not in known))


def _resolved_hunks(plan: Plan, files: Files, resolution: Resolution) -> list[HunkResult]:
    """One for each conflict in a file that changes, and one for each further file that the resolution edits."""
    places = [(conflict.path, conflict.definition) for conflict in plan.conflicts if conflict.path in files]
    conflicted = {conflict.path for conflict in plan.conflicts}
    places += [(path, None) for path in _edited_paths(plan, resolution) if path in files and path not in conflicted]
    return [HunkResult(path=path, method="resolved", rule=resolution.by, definition=name) for path, name in places]


def _edited_paths(plan: Plan, resolution: Resolution) -> list[str]:
    return [path for path, file in resolution.files.items() if file != _unresolved(plan, resolution, path)]


def _unresolved(plan: Plan, resolution: Resolution, path: str) -> File | None:
    return resolution.unresolved[path] if path in resolution.unresolved else plan.tree.read(path)


def _dropped_paths(plan: Plan, files: Files, resolution: Resolution) -> set[str]:
    """The files in which the resolution leaves out a part of the fix: one that had merged, or a conflict's."""
    undone = {path for path in differing(resolution.unresolved, plan.tree) if path not in files}
    edits = [
        (path, lines)
        for path in _edited_paths(plan, resolution)
        for lines in _code_edits(path, _unresolved(plan, resolution, path), resolution.files[path])
    ]
    places = []
    for conflict, problem in zip(plan.conflicts, plan.found.conflicts, strict=False):
        first = (problem.line or 1) - 1
        length = conflict.fork.count(b"\n") if problem.line else 1 << 32
        places.append((conflict.path, range(first - _NEARBY_LINES, first + length + _NEARBY_LINES)))
    # An edit away from every conflict may answer one: in its file, or anywhere if the fork moved that code.
    astray = {edit[0] for edit in edits if is_product(edit[0]) and not any(_meet(edit, place) for place in places)}
    astray -= undone
    elsewhere = astray - {conflict.path for conflict in plan.conflicts}
    return undone | {
        conflict.path
        for conflict, place in zip(plan.conflicts, places, strict=False)
        if conflict.path and not any(_meet(edit, place) for edit in edits)
        if conflict.path not in astray and not (elsewhere and conflict.kind.startswith("missing-"))
    }


def _meet(one: tuple[str, range], other: tuple[str, range]) -> bool:
    return one[0] == other[0] and one[1].start <= other[1].stop and other[1].start <= one[1].stop


def _code_edits(path: str, old: File | None, new: File | None) -> Iterator[range]:
    """The old file's lines, counted from 0, at which more than comments and blank lines changed."""
    before, after = (_code_lines(path, file) for file in (old, new))
    for edit in diff(before, after):
        if any(before[edit.start : edit.end]) or any(after[edit.new_start : edit.new_end]):
            yield range(edit.start, edit.end)


def _code_lines(path: str, file: File | None) -> list[bytes]:
    data, lexicon = file.data if file else b"", lexicon_of(path)
    return [line.rstrip() for line in split_lines(lexicon.masks(data)[0] if lexicon else data)]
