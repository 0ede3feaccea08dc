"""Several fixes for a terminal: one line for each, and then what to do about those that stopped."""

from __future__ import annotations

import shlex
import shutil
from collections import Counter
from collections.abc import Callable, Sequence

import click

from backport.decide.results import apply_exit_code
from backport.render.escape import visible
from backport.render.results import styled_word, words_of
from backport.result import Result


def print_lines(results: Sequence[Result]) -> None:
    words = [[*words_of(result), *_warnings(result)] for result in results]
    label_width = max(len(visible(result.fix)) for result in results)
    words_width = max(len(", ".join(row)) for row in words)
    for result, row in zip(results, words, strict=True):
        padding = " " * (words_width - len(", ".join(row)))
        start = f"{visible(result.fix).ljust(label_width)}  {', '.join(map(styled_word, row))}{padding}  "
        title = "" if result.title == result.fix else result.title
        click.echo((start + _shortened(title, len(click.unstyle(start)))).rstrip())
    click.echo()


def print_closing(results: Sequence[Result], command_for: Callable[[Result], Sequence[str]], closing: str) -> None:
    """`command_for` gives the words of the command to try next on a fix that stopped."""
    counts = Counter(result.status for result in results)
    proven = sum(result.proof == "proven" for result in results)
    tally = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    click.echo(f"{tally}; {proven} proven. {visible(closing)}".rstrip())
    for result in (result for result in results if apply_exit_code([result])):
        start = f"{visible(result.fix)}: "
        click.echo(start + _shortened(_cause(result), len(start)))
        click.echo(f"  {visible(shlex.join(command_for(result)))}")


def _warnings(result: Result) -> list[str]:
    warnings = {
        "faulty copies": not all(copy.fixed for copy in result.faulty_copies),
        "repaired later": any(later.kind == "repairs" for later in result.follow_ups),
    }
    return [words for words, holds in warnings.items() if holds and not apply_exit_code([result])]


def _cause(result: Result) -> str:
    if not result.problems:
        return result.reason or result.evidence.reason
    first = result.problems[0]
    return f"{first.path}: {first.message}" if first.path else first.message


def _shortened(text: str, taken: int) -> str:
    """The first line, as far as it fits beside `taken` columns."""
    line, room = visible(text).partition("\n")[0], max(40, shutil.get_terminal_size((160, 24)).columns - taken)
    return line if len(line) <= room else f"{line[: room - 3]}..."
