"""CycloneDX 1.6 and OpenVEX 0.2.0 documents. Both claim a fix only while the audit finds it in the code."""

from __future__ import annotations

import base64
import json
import re
import uuid
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timezone
from typing import Any
from urllib.parse import quote

from backport import __version__
from backport.errors import InputError
from backport.flows.report.entries import Entry
from backport.flows.report.product import Product
from backport.model.selection import code_among
from backport.provenance.origin import link, reference
from backport.provenance.store import Record

Json = dict[str, Any]

_ADVISORY = re.compile(r"\b(?:CVE-\d{4}-\d{4,}|GHSA(?:-[0-9a-z]{4}){3}|PYSEC-\d{4}-\d+)\b")
_WORST_FIRST = ("affected", "under_investigation", "fixed")


def advisories(record: Record) -> list[str]:
    """Those that the patch set declares, and those in its title. One that a description mentions may be another's."""
    fix = record.facts.fix
    return list(dict.fromkeys([*fix.advisories, *_ADVISORY.findall(fix.title)]))


def cyclonedx(entries: Sequence[Entry], product: Product) -> Json:
    present = [entry for entry in entries if entry.audited and entry.audited.status == "present"]
    retired = [entry for entry in entries if entry.audited and entry.audited.status == "retired"]
    commits = dict.fromkeys(commit for entry in present for commit in _commits(entry.record))
    pedigree = _without_blanks(
        ancestors=[_component(product.ancestor)] if product.ancestor else None,
        commits=[{"uid": commit} for commit in commits],
        patches=[
            _patch(step, bool(entry.audited and entry.audited.partial))
            for entry in present
            for step in reversed(entry.steps)
        ],
        notes="\n".join(_note(entry) for entry in (*present, *retired)),
    )
    component = {**_component(product), "bom-ref": product.purl, "pedigree": pedigree}
    if partial := [entry.record.fix for entry in present if entry.audited and entry.audited.partial]:
        component["properties"] = [{"name": "backport:partial", "value": label} for label in partial]
    tool = {"type": "application", "name": "backport-toolkit", "version": __version__}
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": _identifier(component),
        "version": 1,
        "metadata": {"timestamp": _now(), "tools": {"components": [tool]}},
        "components": [component],
    }


def openvex(entries: Sequence[Entry], product: Product) -> Json:
    """Where several fixes name one advisory, it is fixed only if all of them are there."""
    recorded = [entry for entry in entries if entry.record.event != "verified"]
    by_advisory = defaultdict(list)
    for entry in recorded:
        for name in advisories(entry.record):
            by_advisory[name].append(entry)
    if not by_advisory:
        hint = "An OpenVEX document needs a statement. List the ids under `advisories` in a patch set, then apply it."
        raise InputError("no recorded fix names a CVE or an advisory", hint=hint)
    statements = [_vex_statement(name, group, product) for name, group in sorted(by_advisory.items())]
    newest = max((entry.record for entry in recorded), key=lambda record: record.facts.sequence)
    return {
        "@context": "https://openvex.dev/ns/v0.2.0",
        "@id": _identifier(statements),
        "author": newest.facts.actor.name,
        "timestamp": _now(),
        "version": 1,
        "tooling": f"backport-toolkit {__version__}",
        "statements": statements,
    }


def _vex_status(entry: Entry) -> str:
    audited = entry.audited
    if not audited or audited.status == "removed":  # Reverted, or lost.
        return "affected"
    is_settled = audited.is_in_code and not (audited.needs_review or audited.forced or audited.partial)
    is_settled = is_settled and not audited.faulty_copies
    return "fixed" if is_settled else "under_investigation"


def _vex_statement(advisory: str, entries: Sequence[Entry], product: Product) -> Json:
    status = min(map(_vex_status, entries), key=_WORST_FIRST.index)
    notes = (f"{_note(entry)}{f'; {entry.audited.reason}' if entry.audited else ''}" for entry in entries)
    lacking = ", ".join(entry.record.fix for entry in entries if _vex_status(entry) == "affected")
    return _without_blanks(
        vulnerability={"name": advisory},
        products=[{"@id": product.purl, "identifiers": {"purl": product.purl}}],
        status=status,
        status_notes="\n".join(notes),
        action_statement=lacking and f"Apply {lacking} again.",
    )


def _note(entry: Entry) -> str:
    record, result, audited = entry.record, entry.record.facts.result, entry.audited
    flags = ("needs review" if result.needs_review else None, "forced" if result.forced else None)
    parts = [", ".join(filter(None, (record.event, result.proof, *flags)))]
    if audited and audited.retired_by:
        parts.append(f"retired by {audited.retired_by}, as upstream's own code has brought it in")
    if audited and audited.partial:
        parts.append(f"partial, without {', '.join(code_among(audited.left_out))}")
    parts += (
        [f"{copy.definition} in {copy.path} still has the old lines" for copy in audited.faulty_copies]
        if audited
        else []
    )
    return f"{record.fix}: {'; '.join(parts)}; record {record.name}"


def _commits(record: Record) -> Sequence[str]:
    return record.origin.commits or ([record.origin.commit] if record.origin.commit else [])


def _component(product: Product) -> Json:
    return _without_blanks(type="library", name=product.name, version=product.version, purl=product.purl)


def _patch(record: Record, is_partial: bool) -> Json:
    """A fix that was carried in part resolves nothing."""
    facts, url = record.facts, link(record.origin)
    defect = _without_blanks(
        type="defect",
        id=reference(record.origin) or record.fix,
        name=facts.fix.title,
        description=facts.fix.description,
        references=[quote(url, safe=":/#?=&%@")] if url else None,
    )
    content = base64.b64encode(record.patch).decode()
    is_verbatim = facts.fix.changes == "diffs" and facts.result.method == "exact" and not facts.result.left_out
    return {
        "type": ("cherry-pick" if is_verbatim else "backport") if reference(record.origin) else "unofficial",
        "diff": {"text": {"contentType": "text/x-diff", "encoding": "base64", "content": content}},
        "resolves": [] if is_partial else [defect, *({"type": "security", "id": name} for name in advisories(record))],
    }


def _without_blanks(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}


def _identifier(content: object) -> str:
    return uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(content, sort_keys=True)).urn


def _now() -> str:
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
