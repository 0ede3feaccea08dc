"""The plan: adapt, merge and check a fix, all in memory. A dry run and a real run build the same one."""

from backport.plan.model import Plan, PlanOptions
from backport.plan.verdict import plan_fix

__all__ = ["Plan", "PlanOptions", "plan_fix"]
