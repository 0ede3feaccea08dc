"""Tests an adapter's declarations against what the tree's code does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct

from backport.errors import Exit
from backport.flows.conform.operations import require_packages
from backport.model.adapter import Adapter
from backport.model.tree import Tree
from backport.prove.call import call
from backport.prove.options import ProveOptions
from backport.prove.portable import portable

Verdict = Literal["holds", "contradicted", "undeclared", "absent", "untested", "could-not-run"]


class Checked(Struct, kw_only=True):
    """`absent` says that the tree lacks the code in question, and `untested` that the adapter has no probe."""

    convention: str
    verdict: Verdict
    declared: str | None
    observed: str | None
    message: str


def check_conventions(adapter: Adapter, tree: Tree, options: ProveOptions) -> list[Checked]:
    require_packages(adapter)
    found = call(adapter, tree, "backport_harness.conform.conventions:observe", {}, options).value
    names = dict.fromkeys([*adapter.conventions, *found])
    return [_checked(name, adapter.conventions.get(name), found.get(name), tree) for name in names]


def _checked(name: str, declared: str | None, found: Mapping[str, str] | None, tree: Tree) -> Checked:
    verdict: Verdict
    if found is None:
        verdict, message = "untested", "no conventions.py of the adapter has a probe for it"
    elif "value" in found:
        verdict = "holds" if found["value"] == declared else "undeclared" if declared is None else "contradicted"
        message = found["seen"]
    else:
        verdict, message = ("absent", found["absent"]) if "absent" in found else ("could-not-run", found["error"])
    observed, message = (found or {}).get("value"), portable(message, [tree.folder])
    return Checked(convention=name, verdict=verdict, declared=declared, observed=observed, message=message)


def exit_code(rows: Sequence[Checked]) -> int:
    verdicts = {row.verdict for row in rows}
    if verdicts & {"contradicted", "undeclared"}:
        return Exit.STOPPED
    return Exit.FAULT if "could-not-run" in verdicts else Exit.OK
