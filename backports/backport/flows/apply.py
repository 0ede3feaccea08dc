"""Applies fixes in order: plan them all, prove them all, and then write all or none. For `--keep-going`, see batch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from backport.decide import gather
from backport.decide.assessment import Assessment
from backport.decide.results import result_of
from backport.errors import InputError
from backport.flows import copies, pending, planning, trial
from backport.flows.locking import lock_and_recover
from backport.flows.options import ApplyOptions
from backport.flows.repairs import with_repairs
from backport.flows.workspace import Workspace
from backport.model.evidence import Policy
from backport.model.fix import Fix
from backport.model.tree import Tree
from backport.model.values import replace
from backport.prove.options import ProveOptions
from backport.prove.shared import Shared
from backport.read.fixes import fix_from_changes
from backport.result import Problem, Result
from backport.write.transaction import preflight

_CONFLICTS_NO_EDIT_RESOLVES = ("other-engine", "nothing-to-carry", "left-out", "not-tried", "copy")


def apply(workspace: Workspace, names: Sequence[str], options: ApplyOptions, proving: ProveOptions) -> list[Result]:
    if workspace.target.onto and options.markers:
        raise InputError("--markers needs a work tree", hint="Check the branch out, and leave out --onto.")
    if options.keep_going and options.markers:
        raise InputError("--markers stops at a conflict, and --keep-going does not", hint="Give only one of them.")
    trial.check_device(proving)
    with lock_and_recover(workspace, proving.progress, dry_run=options.dry_run):
        pending.refuse_if_waiting(workspace)
        if not names and not workspace.config.series:
            hint = "Name one (`backport status` lists those for this fork), or write a `series` in backport.yaml."
            raise InputError("no fix was named", hint=hint)
        fixes = workspace.fixes(names)
        trial.check_own_test(options, fixes)
        if options.verify and fixes:
            trial.warm_up_for(workspace, fixes[0], proving)
        return ApplyRun(workspace, options, proving).apply(fixes)


@dataclass
class ApplyRun:
    """One `apply` or `continue`. `needed_by` maps the label of each prerequisite to that of the fix that needs it."""

    workspace: Workspace
    options: ApplyOptions
    proving: ProveOptions
    needed_by: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        options, workspace = self.options, self.workspace
        workspace.policy = replace(
            workspace.policy,
            strict=options.strict,
            require_proof=options.require_proof,
            allow_reverted=options.allow_reverted,
        )

    def apply(self, fixes: Sequence[Fix]) -> list[Result]:
        with Shared() as shared:
            run = replace(self, proving=replace(self.proving, shared=shared))
            if self.options.keep_going:
                from backport.flows.batch import apply_each

                return apply_each(run, fixes)
            return run._apply_all_or_none(fixes)

    def _apply_all_or_none(self, fixes: Sequence[Fix]) -> list[Result]:
        planned, waiting = self.plan_all(fixes, self.workspace.tree)
        gets_markers = planned.pop() if planned and self._will_write_markers(planned[-1]) else None
        if not any(one.stops for one in planned):
            planned = self.test_all(planned, gets_markers)
        if self.options.dry_run or any(one.stops for one in planned):
            return self.unwritten([*planned, gets_markers] if gets_markers else planned)
        return self.write(planned, gets_markers, waiting)

    def announce(self, fix: Fix, number: int, total: int) -> None:
        if total > 1:
            self.proving.progress(f"[{number}/{total}] {fix.label}")

    def plan_all(self, fixes: Sequence[Fix], tree: Tree) -> tuple[list[Assessment], list[Fix]]:
        """Each fix on top of those before it. Also returns the fixes that wait behind one that will get markers."""
        planned: list[Assessment] = []
        waiting = list(fixes)
        while waiting:
            fix = waiting.pop(0)
            if fix in fixes:
                self.announce(fix, fixes.index(fix) + 1, len(fixes))
            assessment = planning.assess_with_history(self.workspace, fix, tree)
            resolves_conflicts = self.options.markers or self.options.resolver
            if resolves_conflicts and _can_be_edited(assessment) and len(assessment.fix.changes) > 1:
                waiting[:0] = _commit_by_commit(assessment.fix)
                continue
            *prerequisites, final = self._get_past_a_stop(assessment)
            planned += [*prerequisites, self.finished(final)]
            tree, gets_markers = planned[-1].tree_afterwards, self._will_write_markers(planned[-1])
            if self.options.follow_ups and (gets_markers or not planned[-1].stops):
                waiting = with_repairs(self.workspace, planned, waiting)
            if gets_markers:
                break
        return planned, waiting

    def unwritten(self, planned: Sequence[Assessment]) -> list[Result]:
        return [result_of(planning.without_unwritten_fixes(self.workspace, one)) for one in planned]

    def _will_write_markers(self, assessment: Assessment) -> bool:
        return self.options.markers and not self.options.dry_run and _can_be_edited(assessment)

    def _get_past_a_stop(self, assessment: Assessment) -> list[Assessment]:
        """The fix, after any prerequisites, by whichever ways past a stop the user allowed."""
        if not assessment.stops or assessment.decision.is_rejected:
            return [assessment]
        if self.options.prerequisites:
            if found := self._after_prerequisites(assessment):
                return found
            message = (
                f"the search found no {self.options.prerequisites} or fewer upstream commits that make the fix apply"
            )
            problem = Problem(kind="search-limit", message=message, hint="--max-prerequisites raises the limit.")
            assessment = assessment.with_obstacle(problem)
        if _can_be_edited(assessment) or assessment.decision.status == "broken":
            from backport.flows.resolve.run import resolve

            return [resolve(self, assessment)]
        return [assessment]

    def _after_prerequisites(self, stopped: Assessment) -> list[Assessment]:
        """The upstream commits that the fix needs and then the fix, or nothing if no such commits are found."""
        from backport.flows.resolve.prerequisites import find_prerequisites

        workspace, plan = self.workspace, stopped.plan
        options = workspace.plan_options(plan.fix)
        self.proving.progress(f"{plan.fix.label}: searching for prerequisites")
        fixes = find_prerequisites(plan, workspace.upstream, workspace.target, options, self.options.prerequisites)
        steps: list[Assessment] = []
        tree, whole, policy = plan.tree, replace(options, include=(), versions=()), Policy(strict=self.options.strict)
        for fix in fixes or ():
            step = self._formatted(gather.assess(fix, tree, plan.adapter, whole, policy))
            steps.append(step.with_remark(f"a prerequisite of {plan.fix.label}"))
            tree = step.plan.after
        final = planning.assess_with_history(workspace, plan.fix, tree) if steps else stopped
        if not all(step.can_write for step in (*steps, final)):
            return []
        self.needed_by |= {step.fix.label: plan.fix.label for step in steps}
        return [*steps, final.with_remark(f"lands after its prerequisites ({_size(steps)})")]

    def finished(self, assessment: Assessment) -> Assessment:
        """With its copies, and formatted. A resolution that was tested while it was made is finished already."""
        return assessment if assessment.evidence.proof else self._formatted(self.with_copies(assessment))

    def with_copies(self, assessment: Assessment) -> Assessment:
        if self.options.also_copies:
            assessment = copies.with_copies_fixed(self.workspace, assessment)
        return copies.with_faulty_copies(self.workspace, assessment)

    def _formatted(self, assessment: Assessment) -> Assessment:
        plan = assessment.plan
        if not assessment.can_write or not plan.adapter.formatter:
            return assessment
        from backport.flows.formatter import format_changed

        return assessment.with_files(format_changed(plan.tree, plan.files, plan.adapter))

    def test_all(self, planned: list[Assessment], gets_markers: Assessment | None = None) -> list[Assessment]:
        if not self.options.dry_run:
            self.check_writable(planned, gets_markers)
        tested = []
        for number, assessment in enumerate(planned):
            tested.append(assessment if assessment.evidence.proof else self.test(assessment))
            if tested[-1].decision.is_rejected:
                later = (
                    replace(one, policy=replace(one.policy, strict=False, require_proof=False))
                    for one in planned[number + 1 :]
                )
                return tested + [one.untested("an earlier fix was rejected") for one in later]
        return tested

    def check_writable(self, planned: Sequence[Assessment], gets_markers: Assessment | None) -> None:
        """Raises what would stop the write, before any proof is paid for."""
        paths = {path for one in planned if one.can_write for path in one.plan.files}
        if gets_markers:
            paths |= pending.paths_of(gets_markers.plan)
        if paths:
            preflight(self.workspace.target, paths, self.options.commit)
        if self.options.key:
            from backport.provenance.signing import load_signer

            load_signer(self.options.key)

    def test(self, assessment: Assessment) -> Assessment:
        """Runs the regression and the fork's checks, and adds the test files that `--with-test` leaves."""
        workspace, options, label = self.workspace, self.options, assessment.fix.label
        if label in self.needed_by:
            return assessment.untested(f"it is carried only as a prerequisite of {self.needed_by[label]}")
        if options.verify:
            assessment = trial.run_tests(workspace, assessment, options, self.proving)
            assessment = trial.observe_if_unverified(workspace, assessment, options, self.proving)
        else:
            assessment = assessment.untested("--no-verify was given")
        if assessment.evidence.proof and (unseen := sorted(workspace.target.tree.unsearched)):
            note = f"the static checks did not see {len(unseen)} files that the clone lacks, such as {unseen[0]}"
            assessment = trial.with_untested(assessment, note)
        if assessment.can_write and options.with_test:
            assessment = self._with_test_files(assessment)
        if assessment.can_write and options.verify:
            assessment = trial.run_forks_checks(workspace, assessment, self.proving, commits=options.commit)
        return assessment

    def _with_test_files(self, assessment: Assessment) -> Assessment:
        from backport.prove.leave import test_files
        from backport.prove.own_tests import files_of

        plan = assessment.plan
        files = test_files(plan.fix, plan.adapter, plan.after)
        if assessment.evidence.proof and (own := assessment.evidence.proof.own_test):
            files = {**{path: file for path, file in files_of(own).items() if not plan.after.read(path)}, **files}
        files = {path: file for path, file in files.items() if file != plan.after.read(path)}
        if files and not self.options.dry_run:
            preflight(self.workspace.target, files, self.options.commit)
        return assessment.with_files({**plan.files, **files})

    def write(
        self, planned: Sequence[Assessment], gets_markers: Assessment | None = None, waiting: Sequence[Fix] = ()
    ) -> list[Result]:
        if not gets_markers and not any(one.can_write for one in planned):
            return [result_of(one) for one in planned]
        from backport.flows.landing import Landing

        landing = Landing(self.workspace, self.options)
        for assessment in (one for one in planned if one.can_write):
            landing.add_applied(assessment)
        if gets_markers:
            landing.steps.append(pending.step(self.workspace, gets_markers, waiting, self.options, self.proving))
        written = iter(landing.write())
        results = [next(written) if one.can_write else result_of(one) for one in planned]
        return [*results, pending.announce(self.workspace, gets_markers, self.options)] if gets_markers else results


def _can_be_edited(assessment: Assessment) -> bool:
    """Whether resolving the conflicts, by hand or by a program, would give the whole fix."""
    conflicts = assessment.plan.conflicts
    is_editable = bool(conflicts) and not any(one.kind in _CONFLICTS_NO_EDIT_RESOLVES for one in conflicts)
    return is_editable and assessment.stops and not assessment.evidence.descent and not assessment.decision.is_rejected


def _commit_by_commit(fix: Fix) -> list[Fix]:
    """A mailbox as separate fixes, since what follows a conflict can be merged only once that is resolved."""
    return [fix_from_changes([change], f"{fix.label}:{number}") for number, change in enumerate(fix.changes, 1)]


def _size(steps: Sequence[Assessment]) -> str:
    rows = [row for step in steps for row in step.plan.patch.split(b"\n")]
    lines = sum(row.startswith((b"+", b"-")) and not row.startswith((b"+++ ", b"--- ")) for row in rows)
    return f"commits: {len(steps)}, files: {len({path for step in steps for path in step.plan.files})}, lines: {lines}"
