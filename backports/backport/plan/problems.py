"""Conflicts and missing prerequisites, in the words of a result."""

from __future__ import annotations

import difflib

from backport.formats.patchset import Origin, Prerequisite
from backport.model.outcome import Conflict, Merged
from backport.result import Problem

_MAX_LINES = 200


def reference(origin: Origin) -> str:
    """Such as `owner/repo#12 (0123456789ab)`, or as much of that as is known."""
    request = f"{origin.repository or ''}#{origin.pull_request}" if origin.pull_request else origin.repository or ""
    commit = (origin.commit or "")[:12]
    return f"{request} ({commit})" if request and commit else request or commit


def missing_prerequisite(prerequisite: Prerequisite) -> Problem:
    source = reference(prerequisite.origin)
    return Problem(
        kind="prerequisite",
        message=f"needs {source}: {prerequisite.reason}" if source else prerequisite.reason,
        hint="Carry that change first.",
        commits=[prerequisite.origin.commit] if prerequisite.origin.commit else [],
    )


def conflict_problems(merged: Merged) -> list[Problem]:
    lines: dict[tuple[str, bytes, bytes, bytes], int] = {}
    for regions in merged.regions.values():
        line = 1
        for region in regions:
            if isinstance(region, Conflict):
                lines.setdefault((region.path, region.base, region.upstream, region.fork), line)
            line += (region if isinstance(region, bytes) else region.fork).count(b"\n")
    return [
        Problem(
            kind=conflict.kind,
            message=conflict.message,
            path=conflict.path or None,
            line=lines.get((conflict.path, conflict.base, conflict.upstream, conflict.fork)),
            definition=conflict.definition,
            upstream_diff=_diff(_lines(conflict.base), _lines(conflict.upstream)) or None,
            fork_code="".join(_lines(conflict.fork)) or None,
            line_merge=conflict.line_merge,
        )
        for conflict in merged.conflicts
    ]


def _lines(data: bytes) -> list[str]:
    if not data or b"\0" in data:
        return []
    lines = data.removesuffix(b"\n").split(b"\n", _MAX_LINES)
    shown = [line.decode(errors="replace") + "\n" for line in lines[:_MAX_LINES]]
    return [*shown, "…\n"] if len(lines) > _MAX_LINES else shown


def _diff(old: list[str], new: list[str]) -> str:
    return "".join(list(difflib.unified_diff(old, new, n=_MAX_LINES))[3:])
