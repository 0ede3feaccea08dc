"""Says why a fix does not land, from upstream's history."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from backport.adapt.paths import fork_path
from backport.history.causes import conflict_causes, symbol_causes, symbol_homes
from backport.history.edits import Commit, Edit, edits_of, is_code, telling
from backport.history.ledger import Ledger
from backport.history.lineage import Stretch, shared_commits, stretch
from backport.history.reader import Reader
from backport.history.unaffected import introducers, undone
from backport.model.evidence import Commits, HistoryEvidence
from backport.model.outcome import Conflict
from backport.plan.model import Plan
from backport.read.target import Target

_MOST_PROBLEMS = 50
_MOST_SYMBOL_SEARCHES = 3


class Past(Struct, frozen=True):
    """The history that a fork lacks. `commit` is the fix's place in the ledger, or None if it is newer than all."""

    ledger: Ledger
    stretch: Stretch
    commit: str | None = None


def past_of(plan: Plan, reader: Reader, target: Target) -> Past:
    """Everything before the fix that the fork does not descend from. It is empty if upstream's clone lacks the fix."""
    first = next((commit.id for commit in plan.fix.spec.commits if commit.id), None)
    tips = reader.known([f"{first}^" if first else "HEAD"])
    if not tips:
        if first and not reader.known([first]):
            reader.note(
                f"Upstream's clone lacks the fix, so no cause was looked up. Run `git fetch origin {first}` there."
            )
        reader.note_if_shallow()
        return Past(Ledger(reader, []), Stretch([], []))
    found = stretch(reader, tips[0], shared_commits(reader, target))
    return Past(Ledger(reader, found.commits), found)


def explain(plan: Plan, past: Past) -> HistoryEvidence:
    """Returns the commits behind the plan's problems, and those that brought the bug if the fork never had it."""
    edits = [edit for change in plan.fix.changes for edit in edits_of(change) if edit.path not in plan.found.left_out]
    causes: list[list[Commit]] = []
    introduced_by: list[Commit] = []
    is_only_behind = False
    if plan.found.has_fix:
        introduced_by = undone(plan, edits, past.ledger, past.stretch, past.commit)
    elif plan.conflicts:
        conflicts = [(conflict, _edits_behind(conflict, edits, plan)) for conflict in plan.conflicts[:_MOST_PROBLEMS]]
        past.ledger.load(edit.old_path or edit.path for _, behind in conflicts for edit in behind)
        causes = [_conflict_causes(conflict, behind, plan, past) for conflict, behind in conflicts]
        own_lines = [_forks_own_lines(conflict, behind, plan, past) for conflict, behind in conflicts]
        is_only_behind = not any(own_lines) and all(_file_is_explained(*pair, plan, past) for pair in conflicts)
        # Code of the fork's own where the fault would be may be the same fault in other words.
        if not any(is_code(line) for lines in own_lines for line in lines):
            introduced_by = introducers(plan, edits, past.ledger, past.stretch, past.commit)
        introduced_by.sort(key=lambda commit: commit not in causes[0][:1])
    elif plan.found.check_failures:
        causes = _symbol_causes(plan, edits, past)
    reader = past.ledger.reader
    return HistoryEvidence(
        causes=[_titles(commits) for commits in causes],
        introduced_by=_titles(introduced_by),
        is_only_behind=is_only_behind,
        gaps=tuple(reader.gaps),
        ran_out=reader.ran_out,
    )


def _titles(commits: Sequence[Commit]) -> Commits:
    return {commit.id: commit.title for commit in commits}


def _edits_behind(conflict: Conflict, edits: Sequence[Edit], plan: Plan) -> list[Edit]:
    names = (conflict.upstream_path, conflict.path)
    return [
        edit
        for edit in edits
        if any(
            path and (path in names or fork_path(path, plan.adapter) in names) for path in (edit.old_path, edit.path)
        )
    ]


def _conflict_causes(conflict: Conflict, edits: Sequence[Edit], plan: Plan, past: Past) -> list[Commit]:
    file = plan.tree.read(conflict.path)
    return conflict_causes(conflict, edits, file.data if file else None, past.ledger, past.commit)


def _symbol_causes(plan: Plan, edits: Sequence[Edit], past: Past) -> list[list[Commit]]:
    upstream_paths = {fork_path(edit.path, plan.adapter): edit.old_path or edit.path for edit in edits}
    revision = f"{past.commit}^" if past.commit else next(iter(past.ledger.commits), None)
    homes: dict[str, list[str]] = {}
    causes: list[list[Commit]] = []
    for problem in plan.found.check_failures[:_MOST_PROBLEMS]:
        path = upstream_paths.get(problem.path or "", problem.path or "")
        symbol = problem.symbol
        if symbol is None or revision is None:
            causes.append([])
            continue
        is_local = problem.kind in ("undefined-name", "still-used", "duplicate-definition")
        if not is_local and symbol not in homes and len(homes) < _MOST_SYMBOL_SEARCHES:
            homes[symbol] = symbol_homes(symbol, path, revision, past.ledger)
        found = symbol_causes(symbol, homes.get(symbol, ()), past.ledger, past.commit)
        causes.append(found or symbol_causes(symbol, [path], past.ledger, past.commit))
    return causes


def _upstream_path(conflict: Conflict, edits: Sequence[Edit]) -> str:
    return edits[0].old_path or edits[0].path if edits else conflict.path


def _file_is_explained(conflict: Conflict, edits: Sequence[Edit], plan: Plan, past: Past) -> bool:
    """Whether the fork has the conflicted file, or upstream created or renamed it after the fork left."""
    history = past.ledger.before(_upstream_path(conflict, edits), past.commit)
    return plan.tree.read(conflict.path) is not None or any(edit.old_path != edit.new_path for edit in history)


def _forks_own_lines(conflict: Conflict, edits: Sequence[Edit], plan: Plan, past: Past) -> list[bytes]:
    """The lines on the fork's side of a conflict that upstream's file does not have, and never had."""
    path = _upstream_path(conflict, edits)
    history = list(past.ledger.before(path, past.commit))
    images = (file.old or b"" for change in plan.fix.changes for file in change.files if file.old_path == path)
    known = set(telling((conflict.base + b"\n" + next(images, b"")).split(b"\n")))
    return [
        line
        for line in conflict.fork.split(b"\n")
        for key in telling([line])
        if key not in known and not any(edit.balance[key] < 0 for edit in history)
    ]
