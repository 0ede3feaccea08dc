"""An event's facts as in-toto Statements, in one document and out of it again.

An event that wrote files is a SLSA provenance Statement, so that standard tools take the file as it is. Our own
Statement and the test results are its byproducts. A `verified` event built nothing, so there our own Statement is
the outer one. With a key, each Statement has an envelope of its own, and so can be verified once taken out.
"""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Mapping
from typing import Any

import msgspec

from backport.formats.record import Facts
from backport.model.references import Repository, parse_repository
from backport.provenance.origin import repository_of
from backport.provenance.signing import PAYLOAD_TYPE, Signer
from backport.result import Run

Json = dict[str, Any]

STATEMENT = "https://in-toto.io/Statement/v1"
PROVENANCE = "https://slsa.dev/provenance/v1"
TEST_RESULT = "https://in-toto.io/attestation/test-result/v0.1"
RECORD = "urn:backport-toolkit:record:v1"
BUILD_TYPE = "urn:backport-toolkit:build:v1"
BUILDER = "urn:backport-toolkit:cli"
_ENVELOPE_TYPE = "application/vnd.dsse.envelope.v1+json"


def pack(facts: Facts, signer: Signer | None) -> Json:
    evidence = facts.result.evidence
    runs = (("red", evidence.red), ("green", evidence.green))
    tests = [_attach(name, _test_result(facts, name, run), signer) for name, run in runs if run and run.cases]
    subjects = _subjects(facts, _digests(facts, "green"))
    predicate = msgspec.to_builtins(facts)
    if facts.event == "verified":
        return _seal(_statement(subjects, RECORD, {**predicate, "byproducts": tests}), signer)
    own = _attach("record", _statement(subjects, RECORD, predicate), signer)
    return _seal(_statement(subjects, PROVENANCE, _provenance(facts, [own, *tests])), signer)


def is_envelope(document: Mapping[str, Any]) -> bool:
    return "payload" in document or "signatures" in document


def open_envelope(document: Json) -> Json:
    """The Statement of a document, signed or not. No signature is checked here."""
    statement = document
    if is_envelope(document):
        if document["payloadType"] != PAYLOAD_TYPE:
            raise ValueError("its envelope holds no in-toto Statement")
        # A Statement beside the payload would show a reader something that nobody signed.
        if set(document) != {"payload", "payloadType", "signatures"}:
            raise ValueError("its envelope has fields that no signature covers")
        if not all(isinstance(signature["sig"], str) for signature in document["signatures"]):
            raise ValueError("a signature is not text")
        statement = msgspec.json.decode(base64.b64decode(document["payload"], validate=True))
    if statement["_type"] != STATEMENT:
        raise ValueError("it is not an in-toto Statement")
    return statement


def unpack(document: Json) -> dict[str, Json]:
    """Each attestation by its name: `provenance`, `record`, `red` and `green`, as far as the event has them."""
    statement = open_envelope(document)
    is_provenance = statement["predicateType"] == PROVENANCE
    holder = statement["predicate"]["runDetails"] if is_provenance else statement["predicate"]
    inner = {item["name"]: item["annotations"]["attestation"] for item in holder.get("byproducts", ())}
    return {**inner, "provenance" if is_provenance else "record": document}


def _canonical(statement: Json) -> bytes:
    return json.dumps(statement, sort_keys=True, separators=(",", ":")).encode()


def _seal(statement: Json, signer: Signer | None) -> Json:
    return signer.sign(_canonical(statement)) if signer else statement


def _attach(name: str, statement: Json, signer: Signer | None) -> Json:
    document = _seal(statement, signer)
    return {
        "name": name,
        "mediaType": _ENVELOPE_TYPE if signer else PAYLOAD_TYPE,
        "digest": {"sha256": hashlib.sha256(_canonical(document)).hexdigest()},
        "annotations": {"attestation": document},
    }


def _statement(subjects: list[Json], kind: str, predicate: Json) -> Json:
    return {"_type": STATEMENT, "subject": subjects, "predicateType": kind, "predicate": predicate}


def _resource(name: str, sha256: str) -> Json:
    return {"name": name, "digest": {"sha256": sha256}}


def _digests(facts: Facts, side: str) -> dict[str, str]:
    pairs = ((file.path, file.before if side == "red" else file.after) for file in facts.result.files)
    return {path: digest for path, digest in pairs if digest}


def _subjects(facts: Facts, files: Mapping[str, str]) -> list[Json]:
    """A Statement needs a subject, so where no file is left to name, it is the fix."""
    green = facts.result.evidence.green
    if not files and facts.event == "verified" and green:
        files = green.loaded
    return [_resource(*pair) for pair in sorted(files.items())] or [_resource(facts.fix.label, facts.fix.digest)]


def _tools(facts: Facts) -> list[Json]:
    named = ((f"fix:{facts.fix.label}", facts.fix.digest), (f"adapter:{facts.adapter.name}", facts.adapter.digest))
    return [_resource(name, digest) for name, digest in named if digest]


def _test_result(facts: Facts, side: str, run: Run) -> Json:
    """A skipped test neither passed nor failed, so it is in no list, and turns `PASSED` into `WARNED`."""
    failed = [case.id for case in run.cases if case.outcome in ("failed", "error")]
    predicate = {
        "result": "FAILED" if failed else "WARNED" if run.count("skipped") else "PASSED",
        "configuration": _tools(facts),
        "passedTests": [case.id for case in run.cases if case.outcome == "passed"],
        "warnedTests": [],
        "failedTests": failed,
        **({"url": facts.actor.run_url} if facts.actor.run_url else {}),
    }
    return _statement(_subjects(facts, {**run.loaded, **_digests(facts, side)}), TEST_RESULT, predicate)


def _commit(name: str, repository: Repository | None, commit: str | None) -> list[Json]:
    """An abbreviated id is no digest, and a descriptor needs a digest or an address."""
    found: Json = {}
    if repository:
        found["uri"] = f"git+{repository.web_url}@{commit}" if commit else f"git+{repository.web_url}"
    if commit and len(commit) in (40, 64):
        found["digest"] = {"gitCommit": commit}
    return [{"name": name, **found}] if found else []


def _provenance(facts: Facts, byproducts: list[Json]) -> Json:
    dependencies = [
        *_commit("upstream", repository_of(facts.origin), facts.origin.commit),
        *_commit("fork", parse_repository(facts.fork.repository), facts.fork.commit),
        *_tools(facts),
        *(_resource(*pair) for pair in sorted(_digests(facts, "red").items())),
    ]
    run = {"invocationId": facts.actor.run_url} if facts.actor.run_url else {}
    return {
        "buildDefinition": {
            "buildType": BUILD_TYPE,
            "externalParameters": {"event": facts.event, "fix": facts.fix.label, "command": list(facts.command)},
            "resolvedDependencies": dependencies,
        },
        "runDetails": {
            "builder": {"id": BUILDER, "version": {"backport": facts.tool}},
            "metadata": {**run, "finishedOn": facts.time},
            "byproducts": byproducts,
        },
    }
