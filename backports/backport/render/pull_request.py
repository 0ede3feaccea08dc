"""What `pr` and `bot` write on the forge for one proposal: its title, its description and its commit status."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence

from backport.decide.results import is_settled
from backport.flows.pr.hosting import HostedFork
from backport.flows.pr.publish import PullText
from backport.flows.pr.values import Proposal, Search
from backport.flows.report.entries import Entry
from backport.forge.protocol import CommitStatus, Signal
from backport.model.harmless import disarm, harmless
from backport.provenance.origin import reference
from backport.provenance.store import Record
from backport.render.escape import markdown, markdown_block, markdown_code, one_line
from backport.render.markdown import bullets, clipped, folded, paragraphs
from backport.render.report import wording
from backport.render.report.pr import describe
from backport.result import Problem, Result

STATUS_CONTEXT = "backport/proof"
_LONGEST_TITLE = 160
_MOST_STOPS = 20
_MOST_PROBLEMS = 5
_MOST_NUMBERS = 20
_LONGEST_EXCERPT = 2000


def describe_proposal(proposal: Proposal, records: list[Record], hosted: HostedFork, longest: int) -> PullText:
    sign = hosted.forge.number_sign
    closing = paragraphs([_searched(proposal.search, proposal.base, sign), _footer(proposal)])
    room = longest - len(closing.encode()) - 2
    if records:
        others = paragraphs(_not_carried(proposal.results))
        entries = [Entry(record, (record,), None) for record in records]
        body = describe(entries, room - len(others.encode()) - 1) + (f"\n{others}" if others.strip() else "")
    else:
        versions = (paragraphs(_draft(proposal, hosted.remote.name, most)) for most in (_MOST_PROBLEMS, 1, 0))
        body = next((text for text in versions if len(text.encode()) <= room), "")
    title = _title(proposal, records, is_default_base=proposal.base == hosted.default_branch)
    return PullText(title, f"{body}\n{closing}", _status(records))


def _title(proposal: Proposal, records: Sequence[Record], *, is_default_base: bool) -> str:
    """The prefix also keeps a title that starts with `WIP` or `Draft` from making a draft."""
    if records:
        titles = [wording.title(record.facts.fix.title, record.origin) for record in records]
    else:
        titles = [harmless(result.title or result.fix, None) for result in proposal.results if not is_settled(result)]
    named = len(records) - 1 if len(proposal.asked) == 1 and records else 0  # Prerequisites come first.
    text = clipped(one_line(titles[named] if titles else proposal.asked[0]), _LONGEST_TITLE)
    if len(titles) > 1:
        text += f", and {len(titles) - 1} more"
    elif records and records[0].origin.pull_request and (name := reference(records[0].origin)):
        text += f" ({one_line(name)})"
    text = re.sub(r"(?<!\w)@(?=\w)", "@ ", disarm(text))
    return clipped(f"[Backport{'' if is_default_base else f' to {proposal.base}'}] {text}", 240)


def _status(records: Sequence[Record]) -> CommitStatus:
    """Green only if every fix is proven."""
    results = [record.facts.result for record in records]
    proven = [result for result in results if result.proof == "proven"]
    signal: Signal = "failure" if not results else "success" if len(proven) == len(results) else "neutral"
    if not results:
        text = "The fix did not apply. The description says how to finish it"
    elif len(results) > 1:
        text = f"{len(proven)} of {len(results)} fixes are proven"
    elif proven and (red := proven[0].evidence.red) and (green := proven[0].evidence.green):
        text = f"Proven: {red.count('failed')} failed without the fix, and {green.count('passed')} passed with it"
    else:
        text = f"Not proven: {clipped(one_line(results[0].evidence.reason or results[0].proof), 90)}"
    flags = dict.fromkeys(flag for result in results for flag in wording.flags(result))
    url = next((record.facts.actor.run_url for record in records), None)
    text += f" ({', '.join(flags)})" if flags else ""
    return CommitStatus(context=STATUS_CONTEXT, signal=signal, description=text, url=url)


def _not_carried(results: Sequence[Result]) -> Iterator[str]:
    others = [result for result in results if not result.record]
    rows = [f"{_name(result)}: {result.status}{_cause(result)}" for result in others[:_MOST_STOPS]]
    if others:
        yield "**Named, and not in this pull request**"
        yield bullets(*rows, len(others) > len(rows) and f"and {len(others) - len(rows)} more")


def _name(result: Result) -> str:
    title = markdown(clipped(result.title, _LONGEST_TITLE))
    return markdown_code(clipped(result.fix, 100)) + (f" {title}" if result.title not in ("", result.fix) else "")


def _cause(result: Result) -> str:
    cause = result.reason or next((problem.message for problem in result.problems), "")
    return f", as {markdown(clipped(cause, 200))}" if cause else ""


def _draft(proposal: Proposal, remote: str, most_problems: int) -> Iterator[str]:
    yield "> [!WARNING]\n> This backport needs a person. The branch holds no code yet, and nothing was tested."
    yield "## Why it stopped"
    for result in [result for result in proposal.results if not is_settled(result)][:_MOST_STOPS]:
        yield f"{_name(result)}: **{result.status}**" + (f", as {markdown(result.reason)}." if result.reason else ".")
        for problem in result.problems[:most_problems]:
            yield from _problem(problem)
        if len(result.problems) > most_problems:
            yield f"The commands below show {wording.count(len(result.problems) - most_problems, 'more problem')}."
    yield "## To finish it"
    statuses = {result.status for result in proposal.results}
    way = "--markers" if "conflict" in statuses else "--with-prerequisites"
    commands = [
        shlex.join(["git", "fetch", remote]),
        shlex.join(["git", "switch", "--no-track", "--create", proposal.branch, f"{remote}/{proposal.base}"]),
        shlex.join(["backport", "apply", *proposal.to_finish, way]),
        *(["# Resolve the conflict markers, and then:", "backport continue"] if way == "--markers" else []),
        shlex.join(["git", "push", "--force-with-lease", remote, proposal.branch]),
        shlex.join(["backport", "report", "pr", "--since", f"{remote}/{proposal.base}"]),
    ]
    yield markdown_block("\n".join(commands), "sh")
    yield "The last command prints the description to put here."


def _problem(problem: Problem) -> Iterator[str]:
    place = [markdown_code(part) for part in (problem.path, problem.definition) if part]
    causes = (f"{markdown_code(commit[:12])} {markdown(title)}" for commit, title in list(problem.subjects.items())[:3])
    yield f"- {', in '.join(place)}{': ' if place else ''}{markdown(problem.message)}" + "".join(
        f"\n  - The fork lacks {cause}" for cause in causes
    )
    sides = (("Upstream's change", problem.upstream_diff, "diff"), ("The fork's code", problem.fork_code, ""))
    blocks = [
        f"{name}:\n\n{markdown_block(disarm(clipped(text, _LONGEST_EXCERPT)), kind)}"
        for name, text, kind in sides
        if text
    ]
    yield folded("Both sides", "\n\n".join(blocks))


def _searched(search: Search, base: str, sign: str) -> str:
    def listed(numbers: Sequence[int]) -> str:
        more = f" and {len(numbers) - _MOST_NUMBERS} more" if len(numbers) > _MOST_NUMBERS else ""
        return ", ".join(f"{sign}{number}" for number in numbers[:_MOST_NUMBERS]) + more

    if not search.total:
        return f"**Duplicates:** searched the open pull requests for {markdown_code(base)}, and there was no other."
    code = f"read the code of the {len(search.compared)} with changes" if search.compared else "found none with changes"
    sentences = [
        f"**Duplicates:** searched {wording.count(search.total, 'open pull request')} for {markdown_code(base)} "
        f"by their titles, descriptions and commits, and {code} to the same files.",
        f"The fix is also in {listed(search.having)}." if search.having else "None was found to have the fix.",
        f"It is named, and not carried, in {listed(search.mentioning)}." if search.mentioning else "",
        f"The code of {listed(search.unread)} could not be read." if search.unread else "",
    ]
    return " ".join(filter(None, sentences))


def _footer(proposal: Proposal) -> str:
    what = "these fixes" if len(proposal.asked) > 1 else "the fix"
    return f"*Closing this without a merge declines {what}. Once you push to its branch, backport leaves it alone.*"
