"""Says why a fix does not land, from upstream's history."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from backport.adapt.paths import fork_path
from backport.history.causes import conflict_causes, symbol_causes, symbol_homes
from backport.history.edits import Commit, Edit, edits_of, telling
from backport.history.ledger import Ledger
from backport.history.lineage import Stretch, shared_commits, stretch
from backport.history.reader import Reader
from backport.history.unaffected import introducers, undone
from backport.model.outcome import Conflict
from backport.plan import Plan
from backport.read.target import Target
from backport.result import Problem, Result
from backport.system.git import Git

SECONDS = 5.0
_MOST_PROBLEMS = 50
_MOST_SYMBOL_SEARCHES = 3


@dataclass(frozen=True)
class Past:
    """The history that a fork lacks. `commit` is the fix's place in the ledger, or None if it is newer than all."""

    ledger: Ledger
    stretch: Stretch
    commit: str | None = None


def explain(plan: Plan, upstream: Git, target: Target) -> Result:
    """The plan's result with the causes of its problems and, on evidence, a more telling status."""
    if not plan.fix.changes:
        return plan.result
    reader = Reader(upstream, SECONDS)
    past = past_of(plan, reader, target)
    result = explain_from(plan, past) if past else plan.result
    if not reader.gaps or not result.problems:
        return result
    first, *others = result.problems
    return replace(result, problems=[replace(first, hint=" ".join([first.hint or "", *reader.gaps]).strip()), *others])


def past_of(plan: Plan, reader: Reader, target: Target) -> Past | None:
    """Everything before the fix that the fork does not descend from."""
    first = next((commit.id for commit in plan.fix.spec.commits if commit.id), None)
    tips = reader.known([f"{first}^" if first else "HEAD"])
    if not tips:
        if first and not reader.known([first]):
            reader.note(
                f"Upstream's clone lacks the fix, so no cause was looked up. Run `git fetch origin {first}` there."
            )
        reader.note_if_shallow()
        return None
    found = stretch(reader, tips[0], shared_commits(reader, target))
    return Past(Ledger(reader, found.commits), found)


def explain_from(plan: Plan, past: Past) -> Result:
    result = plan.result
    edits = [edit for change in plan.fix.changes for edit in edits_of(change) if edit.path not in result.left_out]
    if result.status == "present":
        return _not_affected(result, undone(plan, edits, past.ledger, past.stretch, past.commit), [])
    if result.status not in ("conflict", "broken"):
        return result

    conflicts = [(conflict, _edits_behind(conflict, edits, plan)) for conflict in plan.conflicts[:_MOST_PROBLEMS]]
    past.ledger.load(edit.old_path or edit.path for _, behind in conflicts for edit in behind)
    causes = [_conflict_causes(conflict, behind, plan, past) for conflict, behind in conflicts]
    if not conflicts:
        causes = _symbol_causes(plan, edits, past)
    problems = [_with_commits(problem, commits) for problem, commits in zip(result.problems, causes, strict=False)]
    result = replace(result, problems=problems + result.problems[len(problems) :])
    if not conflicts:
        return result

    if found := introducers(plan, edits, past.ledger, past.stretch, past.commit):
        return _not_affected(result, found, causes[0])
    if all(causes) and all(_is_only_behind(conflict, behind, plan, past) for conflict, behind in conflicts):
        reason = f"the fix builds on upstream commits that the fork lacks, such as {_name(causes[0][0])}"
        return replace(result, status="needs-prerequisite", reason=reason)
    return result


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
    for problem in plan.result.problems[:_MOST_PROBLEMS]:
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


def _is_only_behind(conflict: Conflict, edits: Sequence[Edit], plan: Plan, past: Past) -> bool:
    """Whether the fork's side of a conflict is upstream's own older code, rather than the fork's work."""
    path = edits[0].old_path or edits[0].path if edits else conflict.path
    history = list(past.ledger.before(path, past.commit))
    if plan.tree.read(conflict.path) is None:
        return any(edit.old_path != edit.new_path for edit in history)
    images = (file.old or b"" for change in plan.fix.changes for file in change.files if file.old_path == path)
    known = set(telling((conflict.base + b"\n" + next(images, b"")).split(b"\n")))
    own = set(telling(conflict.fork.split(b"\n"))) - known
    return all(any(edit.balance[line] < 0 for edit in history) for line in own)


def _not_affected(result: Result, commits: Sequence[Commit], causes: Sequence[Commit]) -> Result:
    if not commits:
        return result
    likeliest = [commit for commit in causes[:1] if commit in commits] or commits[:1]
    reason = f"upstream introduced the faulty code after the fork left, in {_name(likeliest[0])}"
    path = next((problem.path for problem in result.problems), None)
    problem = _with_commits(Problem(kind="not-affected", message=reason, path=path), [*likeliest, *commits])
    return replace(
        result, status="not-affected", reason=reason, method=None, hunks=[], files=[], diff="", problems=[problem]
    )


def _with_commits(problem: Problem, commits: Sequence[Commit]) -> Problem:
    subjects = {commit.id: commit.title for commit in commits}
    return replace(problem, commits=list(subjects), subjects=subjects)


def _name(commit: Commit) -> str:
    return f"{commit.id[:10]} {commit.title}"
