"""The parts of a description that tell of one fix, each as blocks of Markdown."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from backport.flows.report.entries import Entry
from backport.formats.record import Parity, RecordedOrigin
from backport.provenance.origin import link, reference, upstream_text
from backport.provenance.store import Record
from backport.render.escape import markdown, markdown_block, markdown_code
from backport.render.markdown import MOST_ROWS, bullets, clipped, code_cell, folded, linked, table
from backport.render.report import wording
from backport.result import Case, Proof

_VERBS = {
    "applied": "Carries",
    "upgraded": "Upgrades to",
    "reverted": "Reverts",
    "verified": "Checks",
    "retired": "Retires",
}
_MOST_SYMPTOMS = 3
_MOST_FILES = 8
_LONGEST_MESSAGE = 200


def headline(entry: Entry) -> str:
    record = entry.record
    title = markdown(wording.title(record.facts.fix.title, record.origin))
    verb = "Carried" if is_retired(entry) else _VERBS[record.event]
    return f"{verb} {markdown_code(record.fix)}" + ("." if record.facts.fix.title == record.fix else f": **{title}**")


def source(origin: RecordedOrigin) -> str:
    """Upstream's pull request or commit, as a link where its page is known."""
    name = reference(origin) or ""
    return linked(markdown(name.replace(origin.commit, origin.commit[:12]) if origin.commit else name), link(origin))


def is_lost(entry: Entry) -> bool:
    return bool(entry.audited and entry.audited.status in ("removed", "unclear", "uninstalled"))


def is_retired(entry: Entry) -> bool:
    return bool(entry.audited and entry.audited.retired_by)


def warnings(entry: Entry) -> list[str]:
    found = wording.warnings(entry.record.facts.result)
    if entry.audited and is_lost(entry):
        found.append(f"The audit does not find this fix in the code now: {entry.audited.reason}.")
    lines = "\n>\n".join(f"> {markdown(upstream_text(text, entry.record.origin))}" for text in found)
    return [f"> [!WARNING]\n{lines}"] if found else []


def bug(entry: Entry) -> Iterator[str]:
    """In upstream's words, and as the tests showed it on the fork's own code."""
    facts = entry.record.facts
    if facts.event == "reverted":
        return
    if described := upstream_text(facts.fix.description, facts.origin).strip():
        yield "\n>\n".join(f"> {markdown(paragraph)}" for paragraph in described.split("\n\n"))
    proof = facts.result.evidence
    if proof.verdict != "proven" or not proof.red:
        return
    symptoms: dict[str, Case] = {}
    for case in proof.red.cases:
        if case.outcome == "failed" and case.shows_bug:
            symptoms.setdefault(case.id.rpartition("::")[2].partition("[")[0], case)
    rows = [_symptom(name, case) for name, case in list(symptoms.items())[:_MOST_SYMPTOMS]]
    if len(symptoms) > _MOST_SYMPTOMS:
        rows.append(f"and {wording.count(len(symptoms) - _MOST_SYMPTOMS, 'more test')}")
    if rows:
        yield f"**The bug is in this fork.** Without the fix:\n\n{bullets(*rows)}"


def _symptom(name: str, case: Case) -> str:
    message = clipped(case.message.strip().partition("\n")[0], _LONGEST_MESSAGE)
    return f"{markdown_code(name)} fails" + (f" with {markdown_code(message)}" if message else "")


def origin(entry: Entry) -> Iterator[str]:
    record, origin = entry.record, entry.record.origin
    commits = origin.commits or ((origin.commit,) if origin.commit else ())
    ids = ", ".join(markdown_code(commit[:12]) for commit in commits[:MOST_ROWS])
    people = [name.partition(" <")[0] for name in (origin.author, *origin.co_authors) if name]
    text = f"**Origin:** {source(origin) or 'not recorded'}"
    if len(commits) > 1 or (commits and origin.pull_request):  # Otherwise the source is that one commit.
        text += f", {'commits' if len(commits) > 1 else 'commit'} {ids}"
    text += f", by {markdown(', '.join(dict.fromkeys(people)))}." if people else "."
    if record.facts.fix.advisories:
        text += f" Advisories: {markdown(', '.join(record.facts.fix.advisories))}."
    yield text
    if entry.audited and entry.audited.retired_by:
        retirement = markdown_code(entry.audited.retired_by)
        yield f"**Retired:** upstream's own code has since brought this fix in, as the record {retirement} says."
    if record.event in ("upgraded", "verified"):
        yield f"Already in the fork: {_equivalent(record)}"


def _equivalent(record: Record) -> str:
    result = record.facts.result
    if record.event == "upgraded":
        return f"an older version, {markdown_code(result.upgrades)}." if result.upgrades else "an older version."
    answer = {"present": "yes", "not-affected": "it never had the faulty code", "outdated": "an older version"}
    return markdown(": ".join(filter(None, (answer.get(result.status, "no"), result.reason))).rstrip(".") + ".")


def adaptations(entry: Entry) -> Iterator[str]:
    """What differs from upstream's diff, and why."""
    facts, result = entry.record.facts, entry.record.facts.result
    if facts.event not in ("applied", "upgraded"):
        return
    paths = [markdown_code(file.path) for file in result.files]
    more = f" and {len(paths) - _MOST_FILES} more" if len(paths) > _MOST_FILES else ""
    sentences = [f"**Changes:** {', '.join(paths[:_MOST_FILES])}{more}."]
    judged = (hunk for hunk in result.hunks if hunk.method != "exact")
    adapted = Counter((hunk.path, hunk.definition, hunk.method, hunk.rule) for hunk in judged)
    if facts.fix.changes == "edits":
        sentences.append("The change is a structural edit of the fork's own code, and not the text of a diff.")
    elif result.method == "exact":
        sentences.append("Nothing had to be adapted.")
    elif result.method:
        sentences.append(f"It was carried {wording.METHODS[result.method]}.")
    if result.adapter and facts.adapter.lineage and result.method != "exact":
        reason = markdown(result.adapter.reason.rstrip("."))
        sentences.append(f"The adapter is {markdown_code(facts.adapter.name)}: {reason}.")
    if result.resolver:
        sentences.append(f"The conflict was resolved by {markdown_code(result.resolver)}.")
    yield " ".join(sentences)
    rows = [
        (code_cell(path), code_cell(definition), str(number), method, markdown(wording.why_adapted(rule)))
        for (path, definition, method, rule), number in adapted.items()
    ]
    yield table(("File", "Definition", "Hunks", "How", "Why"), rows)
    yield bullets(*(f"{markdown_code(hunk.path)}: {markdown(hunk.note)}" for hunk in result.hunks if hunk.note))
    yield bullets(*(f"Static check: {markdown(problem.message)}" for problem in result.problems[:MOST_ROWS]))


def environment(entry: Entry) -> Iterator[str]:
    proof = entry.record.facts.result.evidence
    if proof.green and (where := wording.environment(proof)):
        yield f"The tests ran on {markdown(where)}."
    notes = bullets(*map(markdown, proof.environment_notes[:MOST_ROWS]))
    yield folded("Where that differs from what the fork asks for", notes)


def outcome(entry: Entry) -> Iterator[str]:
    result = entry.record.facts.result
    proof = result.evidence
    yield f"**{proof.verdict}**. {markdown(wording.verdict(proof, with_reason=proof.verdict != 'proven'))}"
    yield _counts(proof)
    if own := proof.own_test:
        author = f"was written by {markdown_code(own.writer)}" if own.writer else "was supplied with `--test`"
        yield f"The test is not upstream's: it {author}, and the record holds its source."
    if observed := bullets(*(markdown(one.message) for one in proof.observations)):
        yield f"Seen of it, which is no proof:\n\n{observed}"
    if entry.parity and (parity := entry.parity.facts.parity):
        yield f"**Parity: {parity.verdict.replace('-', ' ')}**: {markdown(parity.reason)}."
        yield from _parity(parity)
        if _left(entry.parity) != _left(entry.record):
            yield "Parity was measured on other contents of these files than this fix left."
    yield bullets(
        *(f"The check {markdown(check.name)} exited with {check.exit_code}." for check in result.checks),
        *(f"Verified later, {markdown(_later(later))}" for later in _verifications(entry)),
    )


def limits(entry: Entry) -> Iterator[str]:
    result = entry.record.facts.result
    found = [text for text in wording.limits(result) if text != wording.verdict(result.evidence)]
    yield "**What was not tested**"
    yield (
        bullets(
            *(markdown(text.removeprefix("Not tested: ")) for text in found[:MOST_ROWS]),
            len(found) > MOST_ROWS and f"The record has {len(found) - MOST_ROWS} more.",
            not entry.parity and "No model output was compared: there is no parity run.",
            not result.checks and "None of the fork's own checks ran.",
        )
        or "The record lists nothing."
    )


def evidence(entry: Entry) -> Iterator[str]:
    record, result = entry.record, entry.record.facts.result
    signed = "signed" if record.facts.actor.key else "unsigned"
    yield (
        f"From the {signed} record {markdown_code(record.name)}, made by {markdown(record.facts.actor.name)} "
        f"at {markdown(record.facts.time)}. The fix's digest is {markdown_code(record.facts.fix.digest)}."
    )
    runs = wording.runs_of(result.evidence)
    commands: list[tuple[str, Sequence[str]]] = [
        ("Made with", record.facts.command),
        *((name, run.command) for name, run in runs),
    ]
    commands += [(f"The check {markdown(check.name)}", check.command) for check in result.checks]
    yield bullets(*(f"{name}: {markdown_code(shlex.join(words))}" for name, words in commands if words))
    red = result.evidence.red.cases if result.evidence.red else []
    failed = [(code_cell(case.id), markdown(clipped(case.message, 300))) for case in red if case.outcome == "failed"]
    yield table(("Fails without the fix", "Message"), failed)
    for name, run in runs:
        findings = "\n".join((run.sanitizer or [])[:MOST_ROWS])
        yield folded(f"Sanitizer findings {name.lower()}", findings and markdown_block(findings))
    if substituted := bullets(*map(markdown, wording.substitutions(result.evidence)[:MOST_ROWS])):
        yield f"The harness substituted:\n\n{substituted}"
    digests = [
        (code_cell(file.path), code_cell(file.before) or "absent", code_cell(file.after) or "absent")
        for file in result.files
    ]
    yield table(("File", "SHA-256 before", "SHA-256 after"), digests)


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
    return table(("Tests", *(name for name, _ in runs)), rows)


def _parity(parity: Parity) -> Iterator[str]:
    yield table(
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
