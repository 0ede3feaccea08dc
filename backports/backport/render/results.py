"""Results for a terminal. Every line passes through `visible`, since much of it is other people's text."""

from __future__ import annotations

import itertools
import re
import shlex
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence

import click

from backport.model.roles import is_product
from backport.model.selection import worth_naming
from backport.render.escape import visible
from backport.result import Problem, Proof, Result, Run

_DIFF_LINES = 150
_MOST_ROWS = 8
_COLOURS = {
    **dict.fromkeys(("applied", "present", "not-affected", "reverted", "proven", "passes"), "green"),
    **dict.fromkeys(("applies", "outdated", "unverified", "needs review", "forced", "partial"), "yellow"),
    **dict.fromkeys(("faulty copies", "repaired later"), "yellow"),
}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_LABEL = 12
_TESTED = ("applied", "applies", "outdated", "present", "rejected")


def print_results(results: Sequence[Result], closing: str = "") -> None:
    _print_adapters(results)
    for result in results:
        _print_result(result)
    if closing:
        click.echo(f"\n{visible(closing)}")


def print_summary(results: Sequence[Result], warnings: Sequence[str]) -> None:
    """A line for each fix, and what stands in its way."""
    _print_adapters(results)
    if not results:
        click.echo("No patch set is for this tree, and it carries no fix. Check -C, or name a fix.")
    width = max((len(result.fix) for result in results), default=0)
    for result in results:
        words = " ".join(map(styled_word, [result.status, *_flags(result)]))
        padding = " " * max(0, 18 - len(click.unstyle(words)))
        click.echo(f"{visible(result.fix).ljust(width)}  {words}{padding} {visible(result.title)}")
        if result.status != "present" or result.needs_review:
            _field("why", [result.reason])
        _field("left out", worth_naming(result.left_out))
        _print_copies(result)
        _print_history(result)
        for problem in result.problems[:_MOST_ROWS]:
            _print_problem(problem, with_code=False)
    for warning in warnings:
        click.echo(f"{click.style('warning', fg='yellow', bold=True)}: {visible(warning)}")


def _print_adapters(results: Iterable[Result]) -> None:
    for name, reason in dict.fromkeys((r.adapter.name, r.adapter.reason) for r in results if r.adapter):
        click.secho(visible(f"adapter {name}: {reason}"), dim=True)


def styled_word(word: str) -> str:
    return click.style(word, fg=_COLOURS.get(word, "red"), bold=True)


def _flags(result: Result) -> list[str]:
    flags = {"partial": result.partial, "needs review": result.needs_review, "forced": result.forced}
    return [word for word, holds in flags.items() if holds]


def _print_copies(result: Result) -> None:
    rows = (
        f"{_place(copy.path, copy.line, copy.definition)}: {'fixed too' if copy.fixed else 'still has the old lines'}"
        for copy in result.faulty_copies
    )
    _field("copies", rows)
    if not all(copy.fixed for copy in result.faulty_copies):
        _field("", ["`backport apply --also-copies` carries the fix into them"])


def _field(label: str, lines: Iterable[str | None], most: int = _MOST_ROWS) -> None:
    shown = [row for line in lines if line for row in visible(line).split("\n")]
    if len(shown) > most + 1:
        shown[most:] = [f"and {len(shown) - most} more (see --json)"]
    for number, line in enumerate(shown):
        click.echo(f"  {click.style(('' if number else label).ljust(_LABEL), dim=True)}{line}")


def words_of(result: Result) -> list[str]:
    return [result.status, *([result.proof] if result.status in _TESTED else []), *_flags(result)]


def _print_result(result: Result) -> None:
    click.echo(f"\n{click.style(visible(result.fix), bold=True)}: {', '.join(map(styled_word, words_of(result)))}")
    _field("fix", [result.title if result.title != result.fix else None])
    _field("why", [result.reason])
    _print_history(result)
    if result.method:
        _print_hunks(result)
    _field("left out", result.left_out)
    _print_copies(result)
    for problem in result.problems:
        _print_problem(problem, with_code=True)
    print_diff(result.diff)
    if result.status in _TESTED:
        _print_proof(result.evidence)
    for check in result.checks:
        _field("check", [f"{check.name}: {f'exit {check.exit_code}' if check.exit_code else 'passed'}"])
        _field("", check.output.strip().split("\n")[-20:] if check.exit_code else (), most=20)
    _field("commit", [result.commit and result.commit[:12]])
    _field("record", [result.record])


def _print_hunks(result: Result) -> None:
    judged = [hunk for hunk in result.hunks if hunk.method != "exact"]
    rows = (f"{_place(hunk.path, hunk.line, hunk.definition)}: {hunk.method} ({hunk.rule})" for hunk in judged)
    _field("method", [f"{result.method}, by {result.resolver}" if result.resolver else result.method, *rows])
    notes = [f"{_place(hunk.path, hunk.line, hunk.definition)}: {hunk.note}" for hunk in result.hunks if hunk.note]
    _field("note", notes, most=len(notes))
    for hunk in result.hunks:
        _field("git's merge", [hunk.line_merge], most=20)


def _print_history(result: Result) -> None:
    _field("upgrades", [result.upgrades])
    _field("reworked by", [f"{commit[:12]} {title}" for commit, title in result.reworked_by.items()])
    if result.retirable:
        _field("absorbed", [f"upstream's own code has brought it in: run `backport retire {shlex.quote(result.fix)}`"])
    elif result.absorbed_by:
        _field("absorbed", [f"upstream has it as of {result.absorbed_by[:12]}"])
    _field("follow-up", [f"{later.commit[:12]} {later.kind} it: {later.subject}" for later in result.follow_ups])


def _place(path: str | None, line: int | None, definition: str | None) -> str:
    return f"{path or ''}{f':{line}' if line else ''}{f', in {definition}' if definition else ''}"


def _print_problem(problem: Problem, with_code: bool) -> None:
    if problem.kind == "not-affected":
        return
    place = _place(problem.path, problem.line, problem.definition)
    _field("problem", [f"{place}: {problem.message}" if place else problem.message], most=30)
    causes = [f"{commit[:12]} {problem.subjects[commit]}" for commit in problem.commits if commit in problem.subjects]
    _field("  in" if problem.kind == "taken-back" else "  lacks", causes[:3])
    _field("  hint", [problem.hint])
    if with_code and (problem.upstream_diff or problem.fork_code):
        _print_sides(problem)
        _field("git's merge", [problem.line_merge], most=20)


def _rows(text: str | None) -> list[str]:
    return visible(text).expandtabs(4).removesuffix("\n").split("\n") if text else ["(nothing)"]


def _print_sides(problem: Problem) -> None:
    """Upstream's change beside the fork's code, or above it where the terminal is too narrow for both."""
    left, right = ["upstream's change", *_rows(problem.upstream_diff)], ["the fork's code", *_rows(problem.fork_code)]
    width = max(map(len, left))
    fits = width + max(map(len, right)) + 7 <= shutil.get_terminal_size((120, 24)).columns

    def styled(number: int, line: str, is_diff: bool) -> str:
        return click.style(line, bold=not number, fg=_DIFF_COLOURS.get(line[:1]) if is_diff else None)

    click.echo()
    if fits:
        for number, (theirs, ours) in enumerate(itertools.zip_longest(left, right, fillvalue="")):
            click.echo(f"    {styled(number, theirs.ljust(width), True)} | {styled(number, ours, False)}")
    else:
        for side in (left, right):
            for number, line in enumerate(side):
                click.echo(f"    {styled(number, line if side is left or not number else f' {line}', side is left)}")
    click.echo()


def _goes_last(file_diff: str) -> bool:
    """Tests and documents often sort first, and would push the fix itself out of sight."""
    path = file_diff.partition("\n")[0].rpartition(" b/")[2]
    return path.startswith(".backport/") or not is_product(path)


def print_diff(diff: str, whole: bool = False) -> None:
    if not diff:
        return
    files = sorted(re.split(r"(?m)^(?=diff --git )", diff), key=_goes_last)
    lines = [line for line in _rows("".join(files)) if not line.startswith("index ")]
    shown = lines if whole else lines[:_DIFF_LINES]
    click.echo()
    for line in shown:
        is_head = line.startswith(("diff --git ", "+++ ", "--- "))
        click.echo("    " + click.style(line, bold=is_head, fg=None if is_head else _DIFF_COLOURS.get(line[:1])))
    if len(shown) < len(lines):
        click.secho(f"    and {len(lines) - len(shown)} more lines (see --json)", dim=True)
    click.echo()


def _print_failures(label: str, run: Run | None) -> None:
    if run is None:
        return
    faults = (case for case in run.cases if case.outcome in ("failed", "error"))
    reasons = Counter(case.message.strip().partition("\n")[0][:140] for case in faults)
    _field(label, [f"{count} x {reason}" for reason, count in reasons.most_common(3)])
    if run.sanitizer is not None:
        findings = Counter(finding.partition("\n")[0] for finding in run.sanitizer)
        _field("  sanitizer", [f"{count} x {finding}" for finding, count in findings.items()] or ["no error"])


def _print_proof(proof: Proof) -> None:
    _field("tests", [proof.summary])
    _print_failures("  without", proof.red)
    _print_failures("  with", proof.green)
    if run := proof.green or proof.red:
        versions = ", ".join(f"{name} {version}" for name, version in proof.versions.items())
        _field("ran on", [f"{proof.device} ({versions})" if proof.device and versions else proof.device])
        _field("", proof.environment_notes, most=3)
        _field(
            "loaded",
            sorted(run.loaded) if len(run.loaded) <= _MOST_ROWS else [f"{len(run.loaded)} of the fork's files"],
        )
        _field("substituted", run.substitutions, most=3)
    _field("no proof", [proof.reason if proof.verdict == "unverified" else None])
    _field("written by", [proof.own_test.writer if proof.own_test else None])
    _field("only seen", [observation.message for observation in proof.observations])
    _field("not tested", proof.not_tested, most=20)
    _field("hint", [proof.hint])
