"""The commands with which a reviewer runs the recorded tests again."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Sequence

from backport.flows.report.entries import Entry
from backport.provenance.origin import repository_of
from backport.provenance.store import Record
from backport.render.escape import markdown_block

# The options that bear on what is carried or on how it is tested.
_FLAGS = ("--env", "--sanitize", "--force", "--also-copies", "--allow-reverted")
_WITH_VALUE = (
    "--device",
    "--python",
    "--config",
    "--include",
    "--exclude",
    "--adapter",
    "--patches",
    "--resolver",
    "--resolver-tries",
    "-p",
    "--test",
    "--test-writer",
)


def how_to_repeat(entries: Sequence[Entry]) -> str:
    """Fixes that one run applied in turn share one command. It starts from the commit on which that run began."""
    runs: dict[tuple[object, ...], list[Record]] = defaultdict(list)
    for record in (entry.record for entry in entries):
        runs[record.facts.fork.commit, record.facts.command, _is_repeatable(record)].append(record)
    lines = [_command(records) for records in runs.values()]
    later = (record for entry in entries for record in (*entry.later, entry.parity) if record)
    lines += [shlex.join(record.facts.command) for record in later]
    if not any(lines):
        return "No command was recorded."
    is_dry = all(_is_repeatable(records[0]) for records in runs.values())
    lead = "To repeat this in a clone of the fork:" if is_dry else "These commands were run:"
    return f"{lead}\n\n" + markdown_block("\n".join(dict.fromkeys(filter(None, lines))), "sh")


def _is_repeatable(record: Record) -> bool:
    """A record of a plain folder does not say what to start from."""
    return record.event in ("applied", "upgraded") and bool(record.facts.fork.commit)


def _command(records: Sequence[Record]) -> str:
    first = records[0]
    if not _is_repeatable(first):
        return shlex.join(first.facts.command)
    words = ["backport", "apply", *(record.fix for record in records)]
    if commits := [record for record in records if record.facts.fix.source == "commit"]:
        upstream = repository_of(commits[0].origin)
        words += ["--from", upstream.web_url if upstream else "UPSTREAM"]
    words += ["--onto", (first.facts.fork.commit or "")[:12], "--dry-run", *options_to_repeat(first.facts.command)]
    return shlex.join(words)


def options_to_repeat(command: Sequence[str]) -> list[str]:
    kept = []
    for word, following in zip(command, [*command[1:], ""], strict=False):
        if word in _WITH_VALUE:
            kept += [word, following]
        elif word in _FLAGS or word.partition("=")[0] in _WITH_VALUE:
            kept.append(word)
    return kept
