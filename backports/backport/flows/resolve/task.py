"""What a `--resolver` is told: as JSON for a program, and as a brief for a coding agent."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import Template

from msgspec import Struct

from backport.decide.assessment import Assessment
from backport.patch.diffs import format_diff
from backport.result import Case, CheckResult, Problem
from backport.system.git import Git

_MOST_CAUSES = 6
_MOST_FAILED_TESTS = 10
_LONGEST_CAUSE = 6_000
_LONGEST_DIFF = 40_000


class Cause(Struct, kw_only=True):
    """An upstream commit that the fork lacks. `diff` is its part that bears on the problems, if the clone has it."""

    commit: str
    message: str
    diff: str


class FailedTry(Struct, kw_only=True):
    """An answer that was refused. `diff` leads from the fork to the files that the resolver edited."""

    diff: str
    problems: Sequence[Problem]
    failed_tests: Sequence[Case] = ()
    failed_checks: Sequence[CheckResult] = ()


class Task(Struct, kw_only=True):
    """`diff` is upstream's change, and `tests` are those that will judge the answer. Fields may only be added."""

    format: int = 1
    fix: str
    title: str
    message: str
    problems: Sequence[Problem]
    diff: str
    tests: Sequence[str]
    causes: Sequence[Cause]
    earlier_tries: Sequence[FailedTry] = ()


def task_for(stopped: Assessment, upstream: Git | None) -> Task:
    fix, problems = stopped.fix, stopped.decision.problems
    changes = stopped.plan.changes or fix.changes
    return Task(
        fix=fix.label,
        title=fix.spec.title,
        message="\n\n".join(commit.message for commit in fix.spec.commits) or fix.spec.description,
        problems=problems,
        diff=shortened(format_diff(file for change in changes for file in change.files)),
        tests=fix.spec.regression.tests if fix.spec.regression else (),
        causes=list(_causes(problems, upstream)) if upstream else (),
    )


def failed_try(diff: str, answer: Assessment) -> FailedTry:
    proof = answer.evidence.proof
    cases = proof.green.cases if proof and proof.green else ()
    return FailedTry(
        diff=diff,
        problems=answer.decision.problems,
        failed_tests=[case for case in cases if case.outcome in ("failed", "error")][:_MOST_FAILED_TESTS],
        failed_checks=[check for check in answer.evidence.checks if check.exit_code],
    )


def shortened(diff: bytes, longest: int = _LONGEST_DIFF) -> str:
    text = diff.decode(errors="replace")
    return text if len(text) <= longest else text[:longest].rpartition("\n")[0] + "\n[The rest is left out here.]\n"


def _causes(problems: Sequence[Problem], upstream: Git) -> Iterator[Cause]:
    """The likeliest cause of each problem comes before the second likeliest of any."""
    by_rank = itertools.zip_longest(*(problem.subjects for problem in problems))
    commits = dict.fromkeys(commit for row in by_rank for commit in row if commit)
    for commit in itertools.islice(commits, _MOST_CAUSES):
        explained = [problem for problem in problems if commit in problem.subjects]
        message = upstream.attempt("show", "--no-patch", "--format=%B", commit).out.decode(errors="replace")
        diff = shortened(_part_that_explains(commit, explained, upstream), _LONGEST_CAUSE)
        yield Cause(commit=commit, message=message.strip(), diff=diff)


def _part_that_explains(commit: str, problems: Sequence[Problem], upstream: Git) -> bytes:
    """The files in which the commit brings a missing name, or the problems' own. If it has none of those, all."""
    symbol = next((problem.symbol for problem in problems if problem.symbol), None)
    paths = [f":(literal){problem.path}" for problem in problems if problem.path]
    show = ("diff-tree", "--patch", "--no-commit-id", "--root", commit)
    return upstream.attempt(*show, *([f"-S{symbol}"] if symbol else ["--", *paths])).out or upstream.attempt(*show).out


def brief(task: Task) -> str:
    """The task in Markdown. Other people's text is indented, so that it cannot pass for a part of the brief."""
    tries = (f"## Try {number} was refused\n\n{_account(one)}\n\n" for number, one in enumerate(task.earlier_tries, 1))
    causes = (f"Commit {one.commit[:12]}:\n\n" + _quoted(f"{one.message}\n\n{one.diff}") for one in task.causes)
    return Template(Path(__file__).with_name("task.md.in").read_text(encoding="utf-8")).substitute(
        problems="\n\n".join(map(_described, task.problems)),
        earlier_tries="".join(tries),
        message=_quoted(task.message or task.title),
        diff=_quoted(task.diff),
        causes="\n\n".join(causes) or "None is known.",
        tests=_quoted("\n".join(task.tests) or "The fix has none."),
    )


def _account(failed: FailedTry) -> str:
    parts = [*map(_described, failed.problems)]
    parts += ["A test did not pass:\n\n" + _quoted(f"{case.id}\n{case.message}") for case in failed.failed_tests]
    parts += ["A check failed:\n\n" + _quoted(f"{check.name}\n{check.output}") for check in failed.failed_checks]
    return "\n\n".join([*parts, "Its edits, which have been undone:", _quoted(failed.diff)])


def _described(problem: Problem) -> str:
    place = ":".join(str(part) for part in (problem.path, problem.line) if part)
    lines = [": ".join(filter(None, (place, problem.definition, problem.message)))]
    lines += [f"The fork lacks {commit[:12]} {title}" for commit, title in list(problem.subjects.items())[:3]]
    return _quoted("\n".join(lines))


def _quoted(text: str) -> str:
    return textwrap.indent(text.rstrip(), "    ")
