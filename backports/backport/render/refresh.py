"""A refresh for a terminal: each file of each patch, and what became of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import click

from backport.flows.series.refresh.report import FileReport, Lines, PatchReport, Refreshed
from backport.render.escape import visible
from backport.result import HunkResult, Problem

_COLOURS = {"kept": "green", "dropped": "green", "moved": "yellow", "added": "yellow", "rejected": "red"}
_MOST_DETAILS = 6
_INDENT = " " * 14


def print_refreshed(refreshed: Refreshed) -> None:
    for patch in refreshed.patches:
        _print_patch(patch, is_written=refreshed.copy is None)
    click.echo()
    for series in refreshed.series:
        click.echo(visible(f"The series is {series}"))
    for backup in refreshed.backups:
        click.echo(visible(f"The old file is kept as {backup}"))
    for line in _next_steps(refreshed):
        click.echo(visible(line))


def _print_patch(patch: PatchReport, *, is_written: bool) -> None:
    counts: Counter[str] = Counter(file.outcome for file in patch.files)
    summary = ", ".join(f"{counts[outcome]} {outcome}" for outcome in _COLOURS if outcome in counts)
    click.echo(f"\n{click.style(visible(patch.patch), bold=True)}: {summary}")
    for file in patch.files:
        is_broken = any(problem.path in file.written for problem in patch.check_failures)
        flags = click.style(", needs review" * file.needs_review + ", broken" * is_broken, fg="yellow")
        click.echo(f"  {click.style(file.outcome.ljust(10), fg=_COLOURS[file.outcome])}{visible(file.path)}{flags}")
        _print_details(_details(file))
    for problem in patch.check_failures:
        click.echo(f"  {click.style('broken'.ljust(10), fg='red')}{visible(_place(problem))}")
        _print_details([problem.message])
    if is_written:
        where = f"{patch.version} in {patch.output}" if patch.version else patch.output
        click.echo(visible(f"  {'written':10}{where or 'nothing, since no file is left in the patch'}"))
    if patch.rejects:
        click.echo(visible(f"  {'rejects':10}{patch.rejects}"))


def _details(file: FileReport) -> Iterable[str]:
    if file.reason:
        yield file.reason
    if file.outcome == "moved":
        yield f"now in {', '.join(file.written)}"
    judged = (hunk for hunk in file.hunks if hunk.method == "resolved" and not hunk.rule.startswith("moved"))
    yield from dict.fromkeys(f"resolved {_hunk_place(hunk)}({hunk.rule})" for hunk in judged)
    if file.outcome in ("kept", "moved") and file.new_lines != file.old_lines:
        yield f"{_lines(file.new_lines)} lines, and the old patch had {_lines(file.old_lines)}"
    yield from (f"since {commit[:12]} {title}" for commit, title in list(file.commits.items())[:1])
    for problem in file.problems:
        place = _place(problem, with_path=problem.path != file.path)
        causes = [f"\n  changed by {commit[:12]} {title}" for commit, title in problem.subjects.items()]
        yield f"{place}{': ' if place else ''}{problem.message}{''.join(causes[:2])}"
    yield from dict.fromkeys(problem.hint for problem in file.problems if problem.hint)


def _print_details(details: Iterable[str]) -> None:
    shown = list(details)
    if len(shown) > _MOST_DETAILS + 1:
        shown[_MOST_DETAILS:] = [f"and {len(shown) - _MOST_DETAILS} more (see --json)"]
    for line in (line for detail in shown for line in visible(detail).split("\n")):
        click.echo(_INDENT + line)


def _hunk_place(hunk: HunkResult) -> str:
    return f"in {hunk.definition} " if hunk.definition else f"at line {hunk.line} " if hunk.line else ""


def _lines(lines: Lines) -> str:
    return f"+{lines.added} -{lines.removed}"


def _place(problem: Problem, *, with_path: bool = True) -> str:
    line = f"{':' if with_path else 'line '}{problem.line}" if problem.line else ""
    parts = [((problem.path or "") if with_path else "") + line, problem.definition and f"in {problem.definition}"]
    return ", ".join(part for part in parts if part)


def _next_steps(refreshed: Refreshed) -> Iterable[str]:
    files = [file for patch in refreshed.patches for file in patch.files]
    is_broken = any(patch.check_failures for patch in refreshed.patches)
    if refreshed.copy:
        yield f"No patch is written yet. A copy of the new release, with all that fits, is in {refreshed.copy}"
        if refreshed.marked:
            yield f"Resolve the markers there in: {', '.join(refreshed.marked)}"
        if sum(file.outcome == "rejected" for file in files) > len(refreshed.marked):
            yield "Make the rejected changes that have no markers there too, or leave them for the .rej file."
        if is_broken:
            yield "Mend what is broken there. `backport continue --force` takes it as it is."
        yield "Then run `backport continue`, here or in the copy, or drop it all with `backport abort`."
        return
    if any(file.outcome == "rejected" for file in files):
        is_in_place = any(patch.rejects == f"{patch.patch}.rej" for patch in refreshed.patches)
        first = "move the .orig files back, delete the .rej files and " if is_in_place else ""
        yield f"The rejected changes are not in the new patch. To resolve them, {first}run this again with --markers."
    if is_broken:
        yield "The new patch is written with the broken code in it. With --markers you can mend that in a copy."
    if any(file.needs_review for file in files):
        yield "Read the files that need review: their changes were adapted to the new release, and no test has run."
