"""One fix on one tree, as the flows pass it along: the plan, the evidence so far, and what follows from them."""

from __future__ import annotations

from functools import cached_property

from msgspec import Struct

from backport.decide.grade import unverified
from backport.decide.status import Decision, decide
from backport.model.evidence import FixEvidence, Policy
from backport.model.fix import Fix
from backport.model.tree import Files, Tree
from backport.model.values import replace
from backport.plan.model import Plan
from backport.result import Problem, Proof


class Assessment(Struct, frozen=True, dict=True):
    """A flow adds evidence, and asks the `decision`. It cannot set one."""

    plan: Plan
    evidence: FixEvidence
    policy: Policy

    @staticmethod
    def of(plan: Plan, policy: Policy) -> Assessment:
        """From the merge alone."""
        return Assessment(plan, FixEvidence(plan.found), policy)

    @cached_property
    def decision(self) -> Decision:
        return decide(self.evidence, self.policy)

    @property
    def fix(self) -> Fix:
        return self.plan.fix

    @property
    def can_write(self) -> bool:
        return self.decision.can_write

    @property
    def stops(self) -> bool:
        """Whether the fork needs the fix and cannot take it."""
        return not self.can_write and not self.decision.is_settled

    @property
    def tree_afterwards(self) -> Tree:
        return self.plan.after if self.can_write else self.plan.tree

    def with_evidence(self, evidence: FixEvidence) -> Assessment:
        return replace(self, evidence=evidence)

    def with_files(self, files: Files) -> Assessment:
        """With other files to write, such as the same ones formatted."""
        return replace(self, plan=replace(self.plan, files=files))

    def with_proof(self, proof: Proof) -> Assessment:
        return self.with_evidence(replace(self.evidence, proof=proof))

    def untested(self, reason: str) -> Assessment:
        return self.with_proof(unverified(reason))

    def with_remark(self, remark: str) -> Assessment:
        return self.with_evidence(replace(self.evidence, remark=remark))

    def with_obstacle(self, problem: Problem) -> Assessment:
        return self.with_evidence(replace(self.evidence, obstacles=(*self.evidence.obstacles, problem)))
