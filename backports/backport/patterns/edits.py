"""Decides for each edit of a patch set whether a tree has it, can take it, or neither."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from backport.formats.common import Probe
from backport.formats.patchset import Alternative, Edit
from backport.model.adapter import Adapter
from backport.model.outcome import Carried, Conflict
from backport.model.tree import File, Overlay, Tree
from backport.patterns.model import Match, SearchArea, Undecidable
from backport.patterns.pattern import parse_pattern
from backport.patterns.probes import holds, sites
from backport.patterns.rewrite import rewrite, splices
from backport.result import HunkResult, Method


@dataclass
class _Survey:
    """What one alternative finds: the sites with the fix, and the places that still need it."""

    alternative: Alternative
    sites: list[SearchArea] = field(default_factory=list)
    fixed: list[SearchArea] = field(default_factory=list)
    places: list[tuple[SearchArea, Match]] = field(default_factory=list)
    finished: int = 0


def apply_edits(edits: Sequence[Edit], tree: Tree, adapter: Adapter) -> Carried:
    """Each edit sees the work of those before it."""
    edited = Carried()
    for edit in edits:
        try:
            _carry(edit, Overlay(tree, dict(edited.files)), adapter, edited)
        except Undecidable as error:
            edited.found_code = True
            path = (error.where or "").partition(":")[0]
            edited.conflicts.append(Conflict(path, f"edit `{edit.name}`: {error} {error.hint or ''}".strip()))
    edited.has_fix &= not edited.files and not edited.conflicts
    return edited


def _carry(edit: Edit, tree: Tree, adapter: Adapter, edited: Carried) -> None:
    if not _is_for(edit.conventions, edit.when, tree, adapter):
        return
    surveys = _surveys(edit, tree, adapter)
    waiting = _waiting(surveys)
    if waiting is None:
        edited.has_fix = edited.found_code = True
        return
    edited.found_code |= bool(waiting)
    for survey in waiting:
        if survey.alternative.count in (len(survey.places), len(survey.places) + survey.finished):
            _write(edit, survey, tree, adapter, edited)
            return
    edited.conflicts.append(_conflict(edit, waiting, surveys, adapter))


def _is_for(conventions: dict[str, str], when: Sequence[Probe], tree: Tree, adapter: Adapter) -> bool:
    if not holds(when, tree, adapter.root):
        return False
    if unknown := sorted(conventions.keys() - adapter.conventions.keys()):
        raise Undecidable(f"the adapter `{adapter.name}` does not declare `{unknown[0]}` for this tree")
    return all(adapter.conventions[name] == value for name, value in conventions.items())


def _surveys(edit: Edit, tree: Tree, adapter: Adapter) -> list[_Survey]:
    surveys = []
    for alternative in edit.alternatives:
        found = list(sites(alternative.files, alternative.scope, tree, adapter.root))
        if found and _is_for(alternative.conventions, alternative.when, tree, adapter):
            surveys.append(_survey(alternative, found))
    return surveys


def _survey(alternative: Alternative, found: list[SearchArea]) -> _Survey:
    survey = _Survey(alternative, found)
    for site in found:
        signs = [parse_pattern(text, site.path).find(site) for text in alternative.present]
        pattern = parse_pattern(alternative.match, site.path) if alternative.match else None
        matches = pattern.find(site) if pattern else []
        # Code that the edit replaces is the fault itself, so while any is left the fix is not there.
        consumed = pattern and alternative.replace is not None and not pattern.fits_template(alternative.replace)
        survey.finished += min(map(len, signs))
        if all(signs) and (not matches if consumed else min(map(len, signs)) >= min(alternative.count, len(matches))):
            survey.fixed.append(site)
        elif consumed or not all(signs):
            survey.places += [(site, match) for match in matches]
    return survey


def _waiting(surveys: list[_Survey]) -> list[_Survey] | None:
    """The alternatives with places to edit, or None if the edit is there. A fixed twin does not hide a faulty one."""
    fixed = {site for survey in surveys for site in survey.fixed}
    scopes = {survey.alternative.scope for survey in surveys if survey.fixed}
    for survey in surveys:
        survey.places = [(site, match) for site, match in survey.places if site not in fixed]
    waiting = [survey for survey in surveys if survey.places and (not fixed or survey.alternative.scope in scopes)]
    return None if fixed and not waiting else waiting


def _write(edit: Edit, survey: _Survey, tree: Tree, adapter: Adapter, edited: Carried) -> None:
    alternative = survey.alternative
    files: dict[str, File | None] = {}
    for path in dict.fromkeys(site.path for site, _ in survey.places):
        pattern, file = parse_pattern(alternative.match, path), tree.read(path)
        assert file is not None
        places = [(site, match) for site, match in survey.places if site.path == path]
        changes = [splice for site, match in places for splice in splices(alternative, pattern, site, match)]
        files[path] = File(rewrite(path, file.data, changes), file.mode)
    if _waiting(_surveys(edit, Overlay(tree, files), adapter)) is not None:
        raise Undecidable("its own `present` patterns do not find it in the result", where=next(iter(files)))
    edited.files |= files
    as_written = alternative is edit.alternatives[0] and not (edit.conventions or alternative.conventions)
    method: Method = "exact" if as_written else "adapted"
    rule = f"edit {edit.name}, alternative {edit.alternatives.index(alternative) + 1}"
    edited.hunks += [
        HunkResult(path=site.path, method=method, rule=rule, definition=alternative.scope, line=site.line_at(m.span[0]))
        for site, m in survey.places
    ]


def _conflict(edit: Edit, waiting: list[_Survey], surveys: list[_Survey], adapter: Adapter) -> Conflict:
    editing = [survey for survey in surveys if survey.alternative.match]
    if not editing:
        first = edit.alternatives[0]
        sought = f"`{first.scope}`" if first.scope else "the file"
        message = f"edit `{edit.name}`: {sought} cannot be found in a shape that the patch set knows"
        return Conflict(adapter.locate(first.files[0]), message, kind="missing-code", definition=first.scope)
    survey = (waiting or editing)[0]
    alternative, site = survey.alternative, survey.sites[0]
    old = (alternative.match or "").strip()
    new = (alternative.before, old if alternative.replace is None else alternative.replace, alternative.after)
    return Conflict(
        site.path,
        f"edit `{edit.name}`: its pattern fits {len(survey.places)} places and has to fit {alternative.count}",
        definition=alternative.scope,
        base=f"{old}\n".encode(),
        upstream="".join(f"{part.strip()}\n" for part in new if part).encode(),
        fork=site.data[site.span[0] : site.span[1]] if alternative.scope else b"",
    )
