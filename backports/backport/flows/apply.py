"""Applies fixes in order: plan them all, prove them all, and then write all or none."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from msgspec import structs

from backport.errors import InputError
from backport.flows import pending
from backport.flows.options import ApplyOptions
from backport.flows.planning import SETTLED, as_it_stands, described, explained
from backport.flows.trial import exit_code, judged, proved, rejected, unproved
from backport.flows.workspace import Workspace
from backport.model.fix import Fix
from backport.model.tree import Tree
from backport.plan import Plan, plan_fix
from backport.prove.options import ProveOptions
from backport.read.fixes import fix_from_changes
from backport.result import Problem, Result
from backport.write.journal import interrupted, recover
from backport.write.lock import locked
from backport.write.transaction import preflight

_BEYOND_EDITING = ("other-engine", "nothing-to-carry", "left-out", "not-tried")


@contextmanager
def turn(workspace: Workspace, options: ApplyOptions, proving: ProveOptions) -> Iterator[None]:
    """Holds the target, once what an interrupted run left is undone. A dry run only refuses to read such a tree."""
    target = workspace.target
    if options.dry_run:
        if fault := interrupted(target):
            raise InputError(fault, where=str(target.folder))
        yield
        return
    with locked(target, proving.progress):
        if restored := recover(target):
            proving.progress(f"an earlier run was interrupted: restored {len(restored)} files")
        workspace.forget_records()
        yield


def apply(workspace: Workspace, names: Sequence[str], options: ApplyOptions, proving: ProveOptions) -> list[Result]:
    if workspace.target.onto and options.markers:
        raise InputError("--markers needs a work tree", hint="Check the branch out, and leave out --onto.")
    check_device(proving)
    with turn(workspace, options, proving):
        pending.refuse_if_waiting(workspace)
        if not names and not workspace.config.series:
            hint = "Name one (`backport status` lists those for this fork), or write a `series` in backport.yaml."
            raise InputError("no fix was named", hint=hint)
        return Run(workspace, options, proving).apply(workspace.fixes(names))


def check_device(proving: ProveOptions) -> None:
    if proving.device != "cpu" or proving.sanitize or proving.python:
        from backport.prove.proof import require_device

        require_device(proving)


def can_be_edited(plan: Plan) -> bool:
    """Whether resolving the plan's conflicts, by hand or by a program, would give the whole fix."""
    return bool(plan.conflicts) and not any(conflict.kind in _BEYOND_EDITING for conflict in plan.conflicts)


@dataclass
class Run:
    workspace: Workspace
    options: ApplyOptions
    proving: ProveOptions

    def __post_init__(self) -> None:
        self._needed_by: dict[str, str] = {}

    def apply(self, fixes: Sequence[Fix]) -> list[Result]:
        plans, rest = self._plan_all(list(fixes))
        marked = plans.pop() if plans and self._will_mark(plans[-1]) else None
        if not exit_code(plan.result for plan in plans):
            plans = self._prove_all(plans, marked)
        if self.options.dry_run or exit_code(plan.result for plan in plans):
            return [as_it_stands(self.workspace, plan).result for plan in (*plans, marked) if plan]
        if not marked and not any(plan.can_write for plan in plans):
            return [plan.result for plan in plans]

        from backport.flows.landing import Landing, with_results

        landing = Landing(self.workspace, self.options)
        for plan in (plan for plan in plans if plan.can_write):
            landing.add_applied(plan)
        if marked:
            landing.steps.append(pending.step(self.workspace, marked, rest, self.options, self.proving))
        results = [plan.result for plan in with_results(plans, landing.write())]
        return [*results, pending.announce(self.workspace, marked, self.options)] if marked else results

    def _will_mark(self, plan: Plan) -> bool:
        return self.options.markers and not self.options.dry_run and can_be_edited(plan)

    def _plan_all(self, waiting: list[Fix]) -> tuple[list[Plan], list[Fix]]:
        """The plans, and the fixes that wait behind one whose conflicts will be marked."""
        plans: list[Plan] = []
        tree = self.workspace.tree
        while waiting:
            plan = explained(self.workspace, waiting.pop(0), tree)
            by_hand = self.options.markers or self.options.resolver
            if by_hand and plan.conflicts and len(plan.fix.changes) > 1:
                waiting[:0] = _commit_by_commit(plan.fix)
                continue
            for step in self._overcome(plan):
                step = self.finished(step)
                plans.append(step)
                tree = step.after if step.can_write else tree
            if self._will_mark(plans[-1]):
                break
        return plans, waiting

    def _overcome(self, plan: Plan) -> list[Plan]:
        if plan.can_write or plan.result.status in SETTLED:
            return [plan]
        if self.options.prerequisites:
            if found := self._with_prerequisites(plan):
                return found
            message = f"the search found no set of at most {self.options.prerequisites} commits after which it lands"
            problem = Problem(kind="search-limit", message=message, hint="--max-prerequisites raises the limit.")
            plan = plan.saying(problems=[*plan.result.problems, problem])
        if self.options.resolver and can_be_edited(plan):
            from backport.flows.resolve.resolver import resolve

            self.proving.progress(f"{plan.fix.label}: running the resolver")
            return [resolve(plan, self.options.resolver, self.workspace.options.force)]
        return [plan]

    def _with_prerequisites(self, plan: Plan) -> list[Plan]:
        from backport.flows.resolve.prerequisites import find_prerequisites

        workspace, options = self.workspace, self.workspace.plan_options(plan.fix)
        self.proving.progress(f"{plan.fix.label}: searching for prerequisites")
        fixes = find_prerequisites(plan, workspace.upstream, workspace.target, options, self.options.prerequisites)
        plans: list[Plan] = []
        tree: Tree = plan.tree
        for fix in fixes or ():
            step = plan_fix(fix, tree, plan.adapter, replace(options, include=(), force=False, versions=()))
            plans.append(self._formatted(step).saying(reason=f"a prerequisite of {plan.fix.label}"))
            tree = plans[-1].after
        final = explained(workspace, plan.fix, tree) if plans else plan
        if not all(step.can_write for step in (*plans, final)):
            return []
        self._needed_by |= {step.fix.label: plan.fix.label for step in plans}
        rows = [row for step in plans for row in described(step).result.diff.split("\n")]
        lines = sum(row.startswith(("+", "-")) and not row.startswith(("+++ ", "--- ")) for row in rows)
        size = f"commits: {len(plans)}, files: {len({path for step in plans for path in step.files})}, lines: {lines}"
        return [*plans, final.saying(reason=f"lands after its prerequisites ({size})")]

    def _formatted(self, plan: Plan) -> Plan:
        if not plan.can_write or not plan.adapter.formatter:
            return plan
        from backport.flows.formatter import format_changed

        return replace(plan, files=format_changed(plan.tree, plan.files, plan.adapter))

    def finished(self, plan: Plan) -> Plan:
        return described(plan if plan.fix.label in self._needed_by else self._formatted(plan))

    def _prove_all(self, plans: list[Plan], marked: Plan | None) -> list[Plan]:
        if not self.options.dry_run:
            self._check_writable(plans, marked)
        done = []
        for number, plan in enumerate(plans):
            done.append(self.tested(plan))
            if done[-1].result.status == "rejected":
                return done + [unproved(later, "an earlier fix was rejected") for later in plans[number + 1 :]]
        return done

    def _check_writable(self, plans: Sequence[Plan], marked: Plan | None) -> None:
        """Before any proof is paid for."""
        paths = {path for plan in plans if plan.can_write for path in plan.files}
        if marked:
            paths |= pending.paths_of(marked)
        if paths:
            preflight(self.workspace.target, paths, self.options.commit)
        if self.options.key:
            from backport.flows.landing import Landing

            Landing(self.workspace, self.options)

    def tested(self, plan: Plan) -> Plan:
        """With its proof and the fork's checks, and with the test that it leaves behind."""
        if plan.fix.label in self._needed_by:
            plan = unproved(plan, f"it is carried only as a prerequisite of {self._needed_by[plan.fix.label]}")
            return judged(plan, ApplyOptions(strict=self.options.strict))
        plan = proved(plan, self.proving) if self.options.verify else unproved(plan, "--no-verify was given")
        if unsearched := sorted(self.workspace.target.tree.unsearched):
            note = (
                f"the static checks did not see {len(unsearched)} files that the clone lacks, such as {unsearched[0]}"
            )
            evidence = plan.result.evidence
            plan = plan.saying(evidence=structs.replace(evidence, not_tested=[*evidence.not_tested, note]))
        plan = judged(plan, self.options)
        if plan.can_write and self.options.with_test:
            plan = self._with_test(plan)
        return self._checked(plan) if plan.can_write and self.options.verify else plan

    def _with_test(self, plan: Plan) -> Plan:
        from backport.prove.leave import test_files

        files = test_files(plan.fix, plan.adapter, plan.after)
        files = {path: file for path, file in files.items() if file != plan.after.read(path)}
        if files and not self.options.dry_run:
            preflight(self.workspace.target, files, self.options.commit)
        return described(replace(plan, files={**plan.files, **files}))

    def _checked(self, plan: Plan) -> Plan:
        if not self.workspace.config.checks:
            return plan
        from backport.prove.checks import run_checks

        self.proving.progress(f"{plan.fix.label}: running the fork's checks")
        checks = run_checks(self.workspace.config.checks, self.workspace.target, plan.after, sorted(plan.files))
        plan = plan.saying(checks=checks)
        failed = [
            Problem(kind="check", message=f"the fork's check `{check.name}` exited with {check.exit_code}")
            for check in checks
            if check.exit_code
        ]
        return rejected(plan, *failed) if failed else plan


def _commit_by_commit(fix: Fix) -> list[Fix]:
    """A mailbox as separate fixes, since what follows a conflict can be merged only once that is resolved."""
    return [fix_from_changes([change], f"{fix.label}:{number}") for number, change in enumerate(fix.changes, 1)]
