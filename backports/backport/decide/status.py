"""The only module that makes a status. It reads evidence and runs nothing, so one tree gets one answer."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from backport.model.evidence import (
    Commits,
    DescentEvidence,
    FixEvidence,
    HistoryEvidence,
    MergeEvidence,
    Policy,
    RecordEvidence,
    Reinstall,
)
from backport.model.roles import is_product
from backport.model.selection import code_among
from backport.model.values import replace
from backport.result import LEFT_OUT, FollowUp, HunkResult, Method, Problem, Proof, Status

_METHODS: tuple[Method, ...] = ("exact", "adapted", "resolved")
_GOOD_GRADES = ("proven", "passes")
_BAD_GRADES = {
    "not-red": "the regression does not show the bug without the fix",
    "still-red": "the regression still fails with the fix",
    "error": "the regression could not run the fork's code",
}


class Decision(Struct, frozen=True):
    """`lacks_fix` says that the fork was seen to be without the fix, and not merely that nothing shows it there."""

    status: Status
    reason: str = ""
    problems: Sequence[Problem] = ()
    method: Method | None = None
    hunks: Sequence[HunkResult] = ()
    left_out: Sequence[str] = ()
    needs_review: bool = False
    forced: bool = False
    lacks_fix: bool = False

    @property
    def can_write(self) -> bool:
        return self.status in ("applies", "outdated")

    @property
    def is_present(self) -> bool:
        return self.status == "present"

    @property
    def is_settled(self) -> bool:
        """Whether the fork needs nothing."""
        return self.status in ("present", "not-affected")

    @property
    def is_rejected(self) -> bool:
        return self.status == "rejected"

    @property
    def is_partial(self) -> bool:
        return bool(code_among(self.left_out))

    def once_written(self, *, is_revert: bool = False) -> Decision:
        return replace(self, status="reverted" if is_revert else "applied")


def decide(evidence: FixEvidence, policy: Policy) -> Decision:
    """The code decides first. Then the record, upstream's history and the tests each have their say."""
    record = evidence.record
    if record and record.reinstall and record.is_uninstalled:
        return _without_package(record.reinstall)
    decision = _from_merge(evidence.merge, policy)
    if record:
        decision = _with_record(decision, evidence.merge, record)
    if record and record.reinstall:
        decision = _with_reinstall(decision, record.reinstall)
    if evidence.descent and not decision.is_settled and not _lost_elsewhere(record, evidence.descent):
        decision = _with_descent(decision, evidence.descent)
    elif evidence.history:
        decision = _with_history(decision, evidence.history)
    if not decision.is_settled and evidence.reverted_by and not policy.allow_reverted:
        decision = _as_reverted_upstream(decision, evidence.reverted_by)
    if decision.can_write or decision.is_present:
        decision = _with_tests(decision, evidence, policy)
    if decision.is_settled and evidence.rests_on_unwritten:
        reason = "not in the fork yet; after the earlier fixes in this run, it needs no change of its own"
        return Decision("applies", reason, left_out=decision.left_out)
    problems = [*decision.problems, *evidence.obstacles]
    return replace(decision, reason=evidence.remark or decision.reason, problems=problems)


def _from_merge(merge: MergeEvidence, policy: Policy) -> Decision:
    if merge.newer_version:
        return Decision("present", f"the fork has the newer {merge.newer_version}", left_out=merge.left_out)
    if merge.has_fix:
        return Decision("present", "the fork's code has the fix", left_out=merge.left_out)
    if merge.never_affected:
        return Decision("not-affected", merge.never_affected, left_out=merge.left_out)
    if merge.missing_prerequisites:
        return Decision("needs-prerequisite", problems=merge.missing_prerequisites, left_out=merge.left_out)
    if merge.conflicts:
        return Decision("conflict", problems=merge.conflicts, hunks=merge.hunks, left_out=merge.left_out)
    method = _METHODS[max((_METHODS.index(hunk.method) for hunk in merge.hunks), default=0)]
    is_broken = bool(merge.check_failures) and not policy.force
    return Decision(
        "broken" if is_broken else "outdated" if merge.older_version else "applies",
        problems=merge.check_failures,
        method=method,
        hunks=merge.hunks,
        left_out=merge.left_out,
        needs_review=method == "resolved",
        forced=bool(merge.check_failures) and policy.force,
        lacks_fix=not is_broken,
    )


def _with_record(decision: Decision, merge: MergeEvidence, record: RecordEvidence) -> Decision:
    """A record shows a fix in the fork's own words. It never outweighs a fault that the merge can see and repair."""
    sighting = describe_sighting(record)
    is_superseded = merge.newer_version or (record.reinstall and record.reinstall.is_whole)
    if decision.is_present and record.sighting == "undone" and not is_superseded:
        message = f"upstream's lines are in the fork, but of what was written here for this fix, {sighting}"
        hint = "Restore those lines, or end the record with `backport revert` and apply the fix again."
        return Decision("conflict", problems=[Problem(kind="undone", message=message, hint=hint)], lacks_fix=True)
    if decision.is_present:
        reason = sighting if record.shows_fix and not merge.newer_version else decision.reason
        return replace(decision, reason=reason, needs_review=record.needs_review)
    wants_files_left_out_before = not set(code_among(record.left_out)) <= set(merge.left_out)
    merge_overrides_record = (
        decision.can_write and record.sighting != "amended" and not (record.is_retired and not record.edited)
    )
    if record.shows_fix and not merge_overrides_record and not wants_files_left_out_before:
        left_out = sorted({*record.left_out, *merge.left_out})
        notes = dict.fromkeys(f"{hunk.path}: {hunk.note}" for hunk in record.hunks if hunk.rule == LEFT_OUT)
        return Decision("present", "; ".join([sighting, *notes]), left_out=left_out, needs_review=record.needs_review)
    if decision.is_settled:
        return decision
    if record.shows_fix:
        lacking = code_among(record.left_out)
        reason = f"it was carried without {', '.join(lacking)}" if lacking else "the fork has the faulty code again"
        return replace(decision, reason=reason)
    return replace(
        decision, reason=f"it was carried, and {sighting}", lacks_fix=decision.lacks_fix or record.shows_loss
    )


def _without_package(reinstall: Reinstall) -> Decision:
    """There is no code to judge, so the fix is neither there nor in conflict with anything."""
    reason = f"it was carried, and then {describe_reinstall(reinstall)}"
    hint = "Install the package again, or end the record with `backport revert`."
    problem = Problem(kind="uninstalled", message="the package that the fix changes is not installed", hint=hint)
    return Decision("needs-prerequisite", reason, [problem])


def _with_reinstall(decision: Decision, reinstall: Reinstall) -> Decision:
    """The code has decided. This only says what happened to it."""
    if decision.is_present:
        return replace(decision, reason=f"{describe_reinstall(reinstall)}, and the code has the fix")
    if decision.is_settled:
        return decision
    return replace(decision, reason=f"it was carried, and then {describe_reinstall(reinstall)}")


def describe_reinstall(reinstall: Reinstall) -> str:
    before, after = " and ".join(reinstall.before), " and ".join(reinstall.after)
    return f"{after} replaced {before}" if after else f"{before} was uninstalled"


def describe_sighting(record: RecordEvidence) -> str:
    places = ", ".join(record.places)
    return {
        "unchanged": "its files are as it left them",
        "intact": "its files were edited later, and its change is intact",
        "amended": f"its lines were since amended by {places}",
        "gone": f"its change is gone from {places}",
        "undone": f"its change is undone in {places}",
        "altered": f"its own lines were changed or deleted: {places}",
    }[record.sighting]


def _lost_elsewhere(record: RecordEvidence | None, descent: DescentEvidence) -> bool:
    """Whether something that was written with the fix is gone from a file that upstream's commits do not explain."""
    return record is not None and record.shows_loss and not set(record.places) <= set(descent.paths)


def _with_descent(decision: Decision, descent: DescentEvidence) -> Decision:
    """The fork's code descends from upstream's after the fix, so carrying the fix again would undo later work."""
    later = f", as upstream reworked it in {_first(descent.reworked_by)}" if descent.reworked_by else ""
    later += f" and {len(descent.reworked_by) - 1} more" if len(descent.reworked_by) > 1 else ""
    if not descent.is_taken_back:
        return Decision(
            "present", f"the fork has upstream's code from after the fix{later}", left_out=decision.left_out
        )
    problem = Problem(
        kind="taken-back",
        message="upstream itself took the fix's lines out again, and the fork has upstream's code from after that",
        hint="Read that commit. To carry the fix all the same, save it with `git format-patch` and apply the file.",
    )
    problems = [_naming(problem, descent.reworked_by)]
    return Decision("conflict", problems=problems, left_out=decision.left_out, lacks_fix=decision.lacks_fix)


def _as_reverted_upstream(decision: Decision, revert: FollowUp) -> Decision:
    message = f"upstream reverted this fix in {revert.commit[:10]} {revert.subject}, and has not landed it again"
    problem = Problem(kind="reverted", message=message, hint="--allow-reverted takes it all the same.")
    return replace(decision, status="rejected", problems=[problem, *decision.problems])


def _with_history(decision: Decision, history: HistoryEvidence) -> Decision:
    causes = list(history.causes)
    problems = [_naming(problem, commits) for problem, commits in zip(decision.problems, causes, strict=False)]
    problems += decision.problems[len(problems) :]
    if history.introduced_by and not history.ran_out and not decision.lacks_fix:
        reason = f"upstream introduced the faulty code after the fork left, in {_first(history.introduced_by)}"
        problem = Problem(kind="not-affected", message=reason, path=problems[0].path if problems else None)
        return Decision("not-affected", reason, [_naming(problem, history.introduced_by)], left_out=decision.left_out)
    if history.gaps and problems:
        problems[0] = replace(problems[0], hint=" ".join([problems[0].hint or "", *history.gaps]).strip())
    if decision.status == "conflict" and history.is_only_behind and not history.ran_out and causes and all(causes):
        reason = f"the fix builds on upstream commits that the fork lacks, such as {_first(causes[0])}"
        return replace(decision, status="needs-prerequisite", reason=reason, problems=problems)
    return replace(decision, problems=problems)


def _naming(problem: Problem, commits: Commits) -> Problem:
    return replace(problem, commits=list(commits), subjects=dict(commits))


def _first(commits: Commits) -> str:
    commit, title = next(iter(commits.items()))
    return f"{commit[:10]} {title}"


def _with_tests(decision: Decision, evidence: FixEvidence, policy: Policy) -> Decision:
    proof = evidence.proof
    if proof and proof.verdict in _GOOD_GRADES and decision.needs_review:
        hunks = decision.hunks or (evidence.record.hunks if evidence.record else ())
        decision = replace(decision, needs_review=not all(_was_tested(hunk, proof) for hunk in hunks))
    refusals = [*_refusals_for_proof(decision, proof, policy)] if proof else []
    refusals += [
        Problem(kind="check", message=f"the fork's check `{check.name}` exited with {check.exit_code}")
        for check in evidence.checks
        if check.exit_code
    ]
    if not refusals:
        return decision
    reason = "the fix's lines are in the fork, but its test did not pass or did not run" if decision.is_present else ""
    return replace(decision, status="rejected", reason=reason, problems=[*refusals, *decision.problems])


def _was_tested(hunk: HunkResult, proof: Proof) -> bool:
    """Whether a hunk needs no review: it took no judgement, or a passing test ran all the code that it changes."""
    if hunk.method != "resolved" or not is_product(hunk.path):
        return True
    if hunk.rule == LEFT_OUT:
        return False  # No test can show that the fork does not need it.
    in_file = [lines for lines in proof.changed_lines if hunk.path in ("", lines.path)]
    in_definition = [lines for lines in in_file if hunk.definition and lines.definition == hunk.definition]
    return bool(in_file) and all(lines.ran for lines in in_definition or in_file)


def _refusals_for_proof(decision: Decision, proof: Proof, policy: Policy) -> list[Problem]:
    is_good = proof.verdict in _GOOD_GRADES
    if proof.verdict in _BAD_GRADES and policy.rejects_bad_proof:
        return [Problem(kind=proof.verdict, message=proof.reason or _BAD_GRADES[proof.verdict])]
    if policy.require_proof and not is_good:
        return [Problem(kind="unproven", message=f"--require-proof was given, and {proof.reason}")]
    if policy.strict and decision.needs_review and decision.can_write:
        why = "the tests did not run its lines" if is_good else f"there is no proof: {proof.reason}"
        message = f"--strict was given, a conflict was resolved, and {why}"
        return [Problem(kind="needs-review", message=message, hint="Review the diff, and drop --strict.")]
    return []
