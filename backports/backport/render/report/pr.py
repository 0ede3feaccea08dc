"""A pull request's description, in GitHub's Markdown. It says only what the records hold."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from urllib.parse import quote

from backport.flows.report.entries import Entry
from backport.formats.record import Parity
from backport.provenance.origin import link, reference, upstream_text
from backport.provenance.store import Record
from backport.render.escape import markdown, markdown_block, markdown_code
from backport.render.report import wording
from backport.result import Proof

LONGEST_BODY = 65_536  # GitHub refuses more.
_MOST_ROWS = 40

Section = Callable[[Entry], Iterable[str]]


def describe(entries: Sequence[Entry]) -> str:
    """If the full text is too long for GitHub, each fix gets its essentials only, and then as many as fit."""
    text = _assemble(entries, _purpose, _plan, _result)
    shown = len(entries)
    while len(text.encode()) > LONGEST_BODY:
        text = _assemble(entries[:shown], _summary, _commands, _verdict)
        text += f"\nShortened to fit: this shows the essentials of {shown} of {wording.count(len(entries), 'fix')}. "
        text += "The records hold the rest.\n"
        shown = shown * 3 // 4
    return text


def _assemble(entries: Sequence[Entry], *sections: Section) -> str:
    blocks = []
    for title, section in zip(("Purpose", "Test Plan", "Test Result"), sections, strict=True):
        blocks.append(f"## {title}")
        for entry in entries:
            blocks += [f"### {markdown(entry.record.fix)}"] if len(entries) > 1 else []
            blocks += section(entry)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _summary(entry: Entry) -> Iterator[str]:
    record, origin = entry.record, entry.record.origin
    verb = {"applied": "Carries", "upgraded": "Upgrades to", "reverted": "Reverts", "verified": "Checks"}[record.event]
    yield f"{verb} {markdown_code(record.fix)}: {markdown(upstream_text(record.facts.fix.title, origin))}"
    source, url = markdown(reference(origin) or ""), link(origin)
    source = f"[{source}]({quote(url, safe=':/#?=&%@')})" if url else source
    commits = origin.commits or ((origin.commit,) if origin.commit else ())
    yield _list(
        f"Origin: {source or 'not recorded'}",
        commits and f"Upstream commits: {', '.join(map(markdown_code, commits))}",
        origin.author and f"Author: {markdown(origin.author)}",
        origin.co_authors and f"Co-authors: {markdown(', '.join(origin.co_authors))}",
        record.facts.fix.advisories and f"Advisories: {markdown(', '.join(record.facts.fix.advisories))}",
        record.event != "reverted" and f"Already in the fork: {_equivalent(record)}",
    )
    cautions = wording.warnings(record.facts.result)
    if entry.audited and entry.audited.status in ("removed", "unclear"):
        cautions.append(f"The audit does not find this fix in the code now: {entry.audited.reason}.")
    yield from (f"> [!WARNING]\n> {markdown(upstream_text(caution, origin))}" for caution in cautions)


def _equivalent(record: Record) -> str:
    result = record.facts.result
    if record.event == "upgraded":
        return f"an older version, {markdown_code(result.upgrades)}." if result.upgrades else "an older version."
    if record.event == "applied":
        shown = ", and the regression failed on its code" if result.proof == "proven" else ""
        return f"no equivalent was found{shown}."
    answer = {"present": "yes", "not-affected": "it never had the faulty code", "outdated": "an older version"}
    return markdown(": ".join(filter(None, (answer.get(result.status, "no"), result.reason))).rstrip(".") + ".")


def _purpose(entry: Entry) -> Iterator[str]:
    yield from _summary(entry)
    facts, result = entry.record.facts, entry.record.facts.result
    if entry.record.event != "reverted":
        yield from map(markdown, upstream_text(facts.fix.description, facts.origin).split("\n\n"))
    if entry.record.event == "verified":
        return
    how = [f"It was carried {wording.METHODS[result.method]}."] if result.method and facts.event != "reverted" else []
    if facts.fix.changes == "edits" and facts.event != "reverted":
        how.append("The change is a structural edit of the fork's own code, and not the text of the origin's diff.")
    if result.adapter and facts.adapter.lineage:
        how.append(
            f"The adapter is {markdown_code(facts.adapter.name)}: {markdown(result.adapter.reason.rstrip('.'))}."
        )
    if result.resolver:
        how.append(f"The conflict was resolved by {markdown_code(result.resolver)}.")
    yield " ".join(how)
    hunks = Counter((hunk.path, hunk.definition, hunk.method, hunk.rule) for hunk in result.hunks)
    judged_first = sorted(hunks.items(), key=lambda item: item[0][2] == "exact")
    yield _table(
        ("File", "Definition", "Hunks", "Method", "Settled by"),
        [
            (_code(path), _code(definition), str(number), method, markdown(rule))
            for (path, definition, method, rule), number in judged_first
        ],
    )
    yield _list(*(f"Static check: {markdown(problem.message)}" for problem in result.problems[:_MOST_ROWS]))


def _commands(entry: Entry) -> Iterator[str]:
    records = {record.name: record for record in (entry.record, *_verifications(entry), entry.parity) if record}
    lines = dict.fromkeys(shlex.join(record.facts.command) for record in records.values() if record.facts.command)
    yield markdown_block("\n".join(lines), "sh") if lines else "No command was recorded."


def _plan(entry: Entry) -> Iterator[str]:
    yield from _commands(entry)
    result = entry.record.facts.result
    runs = [(name, run.command) for name, run in wording.runs_of(result.evidence) if run.command]
    checks = [(f"The check {markdown(check.name)}", check.command) for check in result.checks]
    yield _list(*(f"{name}: {markdown_code(shlex.join(command))}" for name, command in (*runs, *checks)))
    if result.evidence.green and (where := wording.environment(result.evidence)):
        yield f"The regression ran on {markdown(where)}."


def _verdict(entry: Entry) -> Iterator[str]:
    proof = entry.record.facts.result.evidence
    yield f"**{proof.verdict}**. {markdown(wording.verdict(proof))}"
    yield _counts(proof)
    if entry.parity and (parity := entry.parity.facts.parity):
        yield f"**Parity: {parity.verdict.replace('-', ' ')}**: {markdown(parity.reason)}."


def _result(entry: Entry) -> Iterator[str]:
    yield from _verdict(entry)
    record, result = entry.record, entry.record.facts.result
    if entry.parity and entry.parity.facts.parity:
        yield from _parity(entry.parity.facts.parity)
        if _left(entry.parity) != _left(record):
            yield "Parity was measured on other contents of these files than the digests below."
    yield _list(
        *(f"The check {markdown(check.name)} exited with {check.exit_code}." for check in result.checks),
        *(f"Verified later, {markdown(_later(later))}" for later in _verifications(entry)),
    )
    red = result.evidence.red.cases if result.evidence.red else []
    failed = [(_code(case.id), markdown(case.message[:300])) for case in red if case.outcome == "failed"]
    yield _folded("Tests that fail without the fix", _table(("Test", "Message"), failed))
    for name, run in wording.runs_of(result.evidence):
        findings = "\n".join((run.sanitizer or [])[:_MOST_ROWS])
        yield _folded(f"Sanitizer findings {name.lower()}", findings and markdown_block(findings))
    yield _folded("What the harness substituted", _list(*map(markdown, wording.substitutions(result.evidence))))
    files = [(_code(file.path), _code(file.before) or "absent", _code(file.after) or "absent") for file in result.files]
    yield _folded("File digests (SHA-256)", _table(("File", "Before", "After"), files))

    yield "**Validation limits**"
    yield (
        _list(
            *map(markdown, wording.limits(result)),
            not entry.parity and "No model output was compared: there is no parity run.",
            not result.checks and "None of the fork's own checks ran.",
        )
        or "The record lists none."
    )
    signed = "signed" if record.facts.actor.key else "unsigned"
    yield (
        f"From the {signed} record {markdown_code(record.name)}, made by {markdown(record.facts.actor.name)} "
        f"at {markdown(record.facts.time)}. The fix's digest is {markdown_code(record.facts.fix.digest)}."
    )


def _verifications(entry: Entry) -> list[Record]:
    """The last one on each device."""
    return list({one.facts.result.evidence.device: one for one in entry.later if not one.facts.parity}.values())


def _later(record: Record) -> str:
    result = record.facts.result
    proof = result.evidence
    ran = f" ({wording.tally(proof.green)}; {wording.environment(proof)})" if proof.green else ""
    findings = proof.green.sanitizer if proof.green else None
    sanitized = "" if findings is None else f", {wording.count(len(findings), 'sanitizer finding')}"
    return f"at {record.facts.time}: {result.status}, {proof.verdict}{ran}{sanitized}."


def _left(record: Record) -> dict[str, str | None]:
    return {file.path: file.after for file in record.facts.result.files}


def _counts(proof: Proof) -> str:
    runs = wording.runs_of(proof)
    rows = [
        (outcome.capitalize(), *(str(run.count(outcome)) for _, run in runs))
        for outcome in wording.OUTCOMES
        if runs and (outcome in ("passed", "failed") or any(run.count(outcome) for _, run in runs))
    ]
    if any(run.sanitizer is not None for _, run in runs):
        found = ("not run" if run.sanitizer is None else str(len(run.sanitizer)) for _, run in runs)
        rows.append(("Sanitizer findings", *found))
    names = (f"{name} (negative control)" if run is proof.red else name for name, run in runs)
    return _table(("Tests", *names), rows)


def _parity(parity: Parity) -> Iterator[str]:
    yield _table(
        ("Runs", "Exact matches", "Differing log-probabilities", "First differing token"),
        [
            (
                markdown(f"{pair.left} / {pair.right}"),
                wording.matches(pair),
                wording.logprobs(pair),
                markdown(wording.first_difference(pair)),
            )
            for pair in parity.comparisons
        ],
    )
    if parity.tolerance:
        yield f"Log-probabilities within {parity.tolerance:g} of each other count as equal."


def _code(text: str | None) -> str:
    return markdown_code(text, in_table=True) if text else ""


def _list(*items: object) -> str:
    return "\n".join(f"- {item}" for item in items if item)


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows[:_MOST_ROWS])]
    more = f"\n\nThe record has {len(rows) - _MOST_ROWS} more." if len(rows) > _MOST_ROWS else ""
    return "\n".join(lines) + more if rows else ""


def _folded(title: str, content: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{content}\n\n</details>" if content else ""
