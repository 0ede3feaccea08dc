"""The only module that makes a proof grade."""

from __future__ import annotations

from backport.result import Proof


def unverified(reason: str) -> Proof:
    """The grade of a fix for which no test was run."""
    return Proof(verdict="unverified", reason=reason)
