"""Decides for each edit of a patch set whether a tree has it, can take it, or neither."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from backport.formats.common import Probe
from backport.formats.patchset import Alternative, Edit
from backport.model.adapter import Adapter
from backport.model.outcome import Carried, Conflict
from backport.model.tree import File, Overlay, Tree
from backport.patterns.model import PatternMatch, SearchArea, Undecidable
from backport.patterns.pattern import parse_pattern
from backport.patterns.probes import areas, holds
from backport.patterns.rewrite import rewrite, splices
from backport.result import HunkResult, Method


@dataclass
class _Survey:
    """What one alternative finds: the areas with the fix, and the places that still need it."""

    alternative: Alternative
    areas: list[SearchArea] = field(default_factory=list)
    fixed: list[SearchArea] = field(default_factory=list)
    places: list[tuple[SearchArea, PatternMatch]] = field(default_factory=list)
    edited_already: int = 0


def apply_edits(edits: Sequence[Edit], tree: Tree, adapter: Adapter) -> Carried:
    """Each edit sees the work of those before it."""
    edited = Carried()
    for edit in edits:
        try:
            _apply_edit(edit, Overlay(tree, dict(edited.files)), adapter, edited)
        except Undecidable as error:
            edited.found_code = True
            path = (error.where or "").partition(":")[0]
            edited.conflicts.append(Conflict(path, f"edit `{edit.name}`: {error} {error.hint or ''}".strip()))
    edited.has_fix &= not edited.files and not edited.conflicts
    return edited


def _apply_edit(edit: Edit, tree: Tree, adapter: Adapter, edited: Carried) -> None:
    """Adds one edit's files, hunks or conflict to `edited`."""
    if not _applies(edit.conventions, edit.when, tree, adapter):
        return
    surveys = _surveys(edit, tree, adapter)
    waiting = _still_to_edit(surveys)
    if waiting is None:
        edited.has_fix = edited.found_code = True
        return
    edited.found_code |= bool(waiting)
    for survey in waiting:
        if survey.alternative.count in (len(survey.places), len(survey.places) + survey.edited_already):
            _write(edit, survey, tree, adapter, edited)
            return
    edited.conflicts.append(_conflict(edit, waiting, surveys, adapter))


def _applies(conventions: dict[str, str], when: Sequence[Probe], tree: Tree, adapter: Adapter) -> bool:
    """Whether the probes hold, and the adapter declares these conventions."""
    if not holds(when, tree, adapter.root):
        return False
    if unknown := sorted(conventions.keys() - adapter.conventions.keys()):
        raise Undecidable(f"the adapter `{adapter.name}` does not declare `{unknown[0]}` for this tree")
    return all(adapter.conventions[name] == value for name, value in conventions.items())


def _surveys(edit: Edit, tree: Tree, adapter: Adapter) -> list[_Survey]:
    surveys = []
    for alternative in edit.alternatives:
        found = list(areas(alternative.files, alternative.scope, tree, adapter.root))
        if found and _applies(alternative.conventions, alternative.when, tree, adapter):
            surveys.append(_survey(alternative, found))
    return surveys


def _survey(alternative: Alternative, found: list[SearchArea]) -> _Survey:
    survey = _Survey(alternative, found)
    for area in found:
        present_matches = [parse_pattern(text, area.path).find(area) for text in alternative.present]
        pattern = parse_pattern(alternative.match, area.path) if alternative.match else None
        matches = pattern.find(area) if pattern else []
        # Code that the edit replaces is the fault itself, so while any is left the fix is not there.
        consumed = pattern and alternative.replace is not None and not pattern.fits_template(alternative.replace)
        survey.edited_already += min(map(len, present_matches))
        if all(present_matches) and (
            not matches if consumed else min(map(len, present_matches)) >= min(alternative.count, len(matches))
        ):
            survey.fixed.append(area)
        elif consumed or not all(present_matches):
            survey.places += [(area, match) for match in matches]
    return survey


def _still_to_edit(surveys: list[_Survey]) -> list[_Survey] | None:
    """The alternatives that have places to edit, or None if the tree has the edit.

    A fixed definition does not hide a faulty one of the same name.
    """
    fixed = {area for survey in surveys for area in survey.fixed}
    scopes = {survey.alternative.scope for survey in surveys if survey.fixed}
    for survey in surveys:
        survey.places = [(area, match) for area, match in survey.places if area not in fixed]
    waiting = [survey for survey in surveys if survey.places and (not fixed or survey.alternative.scope in scopes)]
    return None if fixed and not waiting else waiting


def _write(edit: Edit, survey: _Survey, tree: Tree, adapter: Adapter, edited: Carried) -> None:
    alternative = survey.alternative
    files: dict[str, File | None] = {}
    for path in dict.fromkeys(area.path for area, _ in survey.places):
        pattern, file = parse_pattern(alternative.match, path), tree.read(path)
        assert file is not None
        places = [(area, match) for area, match in survey.places if area.path == path]
        changes = [splice for area, match in places for splice in splices(alternative, pattern, area, match)]
        files[path] = File(rewrite(path, file.data, changes), file.mode)
    if _still_to_edit(_surveys(edit, Overlay(tree, files), adapter)) is not None:
        raise Undecidable("its own `present` patterns do not find it in the result", where=next(iter(files)))
    edited.files |= files
    as_written = alternative is edit.alternatives[0] and not (edit.conventions or alternative.conventions)
    method: Method = "exact" if as_written else "adapted"
    rule = f"edit {edit.name}, alternative {edit.alternatives.index(alternative) + 1}"
    edited.hunks += [
        HunkResult(path=area.path, method=method, rule=rule, definition=alternative.scope, line=area.line_at(m.span[0]))
        for area, m in survey.places
    ]


def _conflict(edit: Edit, waiting: list[_Survey], surveys: list[_Survey], adapter: Adapter) -> Conflict:
    """Says why no alternative could be used: its code is missing, or it fits the wrong number of places."""
    editing = [survey for survey in surveys if survey.alternative.match]
    if not editing:
        first = edit.alternatives[0]
        sought = f"`{first.scope}`" if first.scope else "the file"
        message = f"edit `{edit.name}`: {sought} cannot be found in a shape that the patch set knows"
        return Conflict(adapter.locate(first.files[0]), message, kind="missing-code", definition=first.scope)
    survey = (waiting or editing)[0]
    alternative, area = survey.alternative, survey.areas[0]
    old = (alternative.match or "").strip()
    new = (alternative.before, old if alternative.replace is None else alternative.replace, alternative.after)
    return Conflict(
        area.path,
        f"edit `{edit.name}`: its pattern fits {len(survey.places)} places and has to fit {alternative.count}",
        definition=alternative.scope,
        base=f"{old}\n".encode(),
        upstream="".join(f"{part.strip()}\n" for part in new if part).encode(),
        fork=area.data[area.span[0] : area.span[1]] if alternative.scope else b"",
    )
