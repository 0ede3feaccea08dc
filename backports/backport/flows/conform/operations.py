"""Compares the fork's implementation of each operation with its reference."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from backport.errors import Exit, InputError
from backport.model.adapter import Adapter
from backport.model.tree import Tree
from backport.model.values import replace
from backport.prove.call import call
from backport.prove.options import ProveOptions
from backport.prove.portable import portable


class Comparison(Struct, kw_only=True):
    """`case` is the smallest input found to differ, or the first that could not run."""

    operation: str
    verdict: Literal["agrees", "differs", "absent", "could-not-run"]
    cases: int
    agreeing: int
    message: str = ""
    case: dict[str, Any] | None = None
    reproduce: str | None = None


class Conformance(Struct, kw_only=True):
    """The comparisons, and the same account of the run that a proof gives."""

    results: list[Comparison] = []
    device: str = ""
    versions: dict[str, str] = {}
    loaded: dict[str, str] = {}
    substitutions: list[str] = []
    not_tested: list[str] = []

    def exit_code(self) -> int:
        """A run in which nothing was compared is no success."""
        verdicts = {row.verdict for row in self.results}
        if "differs" in verdicts:
            return Exit.STOPPED
        return Exit.OK if "agrees" in verdicts and "could-not-run" not in verdicts else Exit.FAULT


def require_packages(adapter: Adapter) -> None:
    if not adapter.packages:
        hint = "Check -C, choose an adapter with --adapter, or draft one with `backport adapter init`."
        raise InputError("no adapter says how to call this tree's code", hint=hint)


def compare(
    adapter: Adapter,
    tree: Tree,
    options: ProveOptions,
    operations: Sequence[str] = (),
    *,
    seed: int = 0,
    generated: int = 10,
    case: dict[str, Any] | None = None,
) -> Conformance:
    """Without `operations`, all of them. A `case` takes the place of the fixed and generated ones."""
    require_packages(adapter)
    report, names = Conformance(), list(dict.fromkeys(operations))
    while True:
        arguments = {"names": names, "seed": seed, "generated": generated, "case": case}
        called = call(adapter, tree, "backport_harness.conform.run:conform", arguments, options)
        if refusal := called.value.get("refused"):
            raise InputError(refusal, hint="See `backport conform --help`.")
        for row in msgspec.convert(called.value["rows"], list[Comparison]):
            report.results.append(replace(row, message=portable(row.message, [tree.folder])))
        report.device, report.versions = called.device, called.versions
        report.loaded |= called.loaded
        report.substitutions = sorted({*report.substitutions, *called.substitutions})
        report.not_tested = sorted({*report.not_tested, *called.not_tested})
        # A CUDA fault ends the process, and another takes the operations that are left.
        if not (names := called.value["waiting"]):
            return report
