"""What an audit says of the records themselves."""

import base64
import json

import pytest

from backport.provenance.signing import load_signer
from backport.provenance.statements import open_envelope
from backport.provenance.store import RECORDS
from support.cli import backport
from support.git import Repo, snapshot, write_files
from support.records import (
    FAULTY,
    FORK,
    GUARDED,
    HOSTILE,
    POOL,
    a_fix,
    a_record,
    apply,
    library,
    make_key,
    patch_file,
    record_paths,
    rewrite,
    save,
)


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "fork", FORK)


@pytest.fixture
def patches(tmp_path):
    return library(tmp_path / "patches")


@pytest.fixture
def guard(tmp_path):
    return patch_file(tmp_path / "guard.patch", {POOL: FAULTY}, {POOL: GUARDED})


def audit(fork, *options):
    outcome = backport("audit", "-C", fork, "--json", *options)
    kinds = sorted(finding["kind"] for finding in outcome.json["findings"])
    assert outcome.code == (1 if kinds else 0)
    return kinds, outcome.json


def test_a_clean_fork_passes_and_is_not_written_to(repo, patches, guard):
    apply(repo, "round-up", "--patches", patches)
    apply(repo, guard)
    before = snapshot(repo.path, ignore=())

    kinds, answer = audit(repo, "--patches", patches)

    assert kinds == []
    assert [(fix["fix"], fix["status"], fix["signature"]) for fix in answer["results"]] == [
        ("round-up@1", "present", "unsigned"),
        ("guard.patch", "present", "unsigned"),
    ]
    assert snapshot(repo.path, ignore=()) == before
    shown = backport("audit", "-C", repo).out
    assert "example/shelf#12 by Origin Author" in shown
    assert "unsigned" in shown and "signature verified" not in shown


def test_a_fork_without_records_has_nothing_to_find(tmp_path):
    assert backport("audit", "-C", tmp_path).out == "0 fixes, 0 records, 0 findings\n"


def test_an_edited_record(repo, guard):
    apply(repo, guard)
    [path] = record_paths(repo.path)
    path.write_text(path.read_text().replace('"unverified"', '"proven"'))

    kinds, answer = audit(repo)

    assert kinds == ["edited-record"]
    assert answer["results"] == answer["records"] == []


def test_an_edited_record_that_was_renamed_to_fit_is_missed_by_its_commit(repo, guard):
    apply(repo, guard)
    rewrite(record_paths(repo.path)[0], lambda document: document["subject"].clear())

    assert audit(repo)[0] == ["missing-record"]


def test_a_record_that_cannot_be_read(repo, guard):
    apply(repo, guard)
    record_paths(repo.path)[0].write_text("<<<<<<< HEAD")

    assert audit(repo)[0] == ["unreadable-record"]


def test_a_deleted_record_is_named_by_its_commit(repo, guard):
    commit = apply(repo, guard)["commit"]
    repo.commit({str(record_paths(repo.path)[0].relative_to(repo.path)): None}, "Tidy")

    kinds, answer = audit(repo)

    assert kinds == ["missing-record"]
    assert commit[:12] in answer["findings"][0]["message"]


def test_a_deleted_record_is_named_by_the_next_one_in_a_plain_folder(tmp_path, patches, guard):
    folder = write_files(tmp_path / "site", FORK)
    apply(folder, "round-up", "--patches", patches)
    apply(folder, guard)
    assert audit(folder)[0] == []
    first, second = record_paths(folder)
    first.unlink()

    kinds, answer = audit(folder)

    assert kinds == ["missing-record"]
    assert (answer["findings"][0]["record"], second.name in answer["findings"][0]["message"]) == (first.name, True)


@pytest.mark.parametrize("message", [("-m", "Carry fixes"), ("--no-edit",)], ids=["new message", "joined messages"])
def test_a_squash_passes_and_a_deletion_after_it_does_not(repo, patches, guard, message):
    repo.git("switch", "-qc", "topic")
    apply(repo, "round-up", "--patches", patches)
    apply(repo, guard)
    repo.git("switch", "-q", "main")
    repo.git("merge", "--squash", "topic")
    repo.git("commit", "-q", *message)
    repo.git("branch", "-qD", "topic")

    assert [fix["status"] for fix in audit(repo)[1]["results"]] == ["present", "present"]
    assert audit(repo)[0] == []
    record_paths(repo.path)[0 if "-m" in message else 1].unlink()
    assert audit(repo)[0] == ["missing-record"]


@pytest.mark.parametrize("join", [("merge", "--no-edit"), ("rebase",)], ids=lambda join: join[0])
def test_branches_join_without_conflict(repo, patches, guard, join):
    repo.git("branch", "topic")
    apply(repo, "round-up", "--patches", patches)
    repo.git("switch", "-q", "topic")
    apply(repo, guard)
    repo.git(*join, "main")

    kinds, answer = audit(repo)

    assert (kinds, [fix["status"] for fix in answer["results"]]) == ([], ["present", "present"])


def test_records_kept_outside_the_fork(repo, guard, tmp_path):
    apply(repo, guard, "--records", tmp_path / "kept")

    assert not (repo.path / RECORDS).exists()
    assert audit(repo, "--records", tmp_path / "kept")[1]["results"][0]["status"] == "present"
    assert "--records" in audit(repo)[1]["findings"][0]["hint"]
    assert backport("audit", "-C", repo, "--records", tmp_path / "misspelt").code == 2


def test_a_bare_repository_and_targets_below_one_another(tmp_path, guard):
    repo = Repo(tmp_path / "mono", {f"{engine}/{path}": text for engine in "ab" for path, text in FORK.items()})
    apply(repo.path / "a", guard)
    whole = Repo(tmp_path / "whole", FORK)
    apply(whole, guard)
    whole.git("clone", "-q", "--bare", ".", tmp_path / "bare.git")

    assert [audit(folder)[0] for folder in (repo, repo.path / "a", repo.path / "b")] == [[], [], []]
    assert audit(tmp_path / "bare.git")[1]["results"][0]["status"] == "present"


def test_a_patch_set_that_changed_under_its_version(repo, patches):
    apply(repo, "round-up", "--patches", patches)
    with (patches / "round-up/1/patch.yaml").open("a") as file:
        file.write("engine: other\n")

    assert audit(repo, "--patches", patches)[0] == ["changed-patch-set"]


@pytest.mark.parametrize(
    ("signed", "option", "state", "kinds"),
    [
        (True, "ours", "verified", []),
        (True, "both", "verified", []),
        (True, "other", "untrusted", ["untrusted-signature"]),
        (True, "none", "unchecked", []),
        (True, "required", "unchecked", []),
        (False, "none", "unsigned", []),
        (False, "ours", "unsigned", ["unsigned-record"]),
        (False, "required", "unsigned", ["unsigned-record"]),
    ],
)
def test_signatures(repo, guard, tmp_path, signed, option, state, kinds):
    (private, ours), (_, other) = make_key(tmp_path, "ours"), make_key(tmp_path, "other", "p256", "pem")
    apply(repo, guard, *(["--sign", private] if signed else []))
    options = {
        "ours": ["--key", ours],
        "other": ["--key", other],
        "both": ["--key", other, "--key", ours],
        "none": [],
        "required": ["--require-signed"],
    }

    found, answer = audit(repo, *options[option])

    assert (found, answer["results"][0]["signature"]) == (kinds, state)


def other_payload(envelope):
    statement = open_envelope(envelope)
    statement["subject"][0]["name"] = "other.py"
    envelope["payload"] = base64.b64encode(json.dumps(statement).encode()).decode()


@pytest.mark.parametrize(
    ("forge", "kind"),
    [
        (other_payload, "invalid-signature"),
        (lambda envelope: envelope["signatures"].clear(), "invalid-signature"),
        (open_envelope, "invalid-signature"),
        (lambda envelope: {**envelope, **open_envelope(envelope)}, "unreadable-record"),
    ],
    ids=["payload", "no signatures", "signed parts in an unsigned whole", "unsigned fields"],
)
def test_a_forged_record_never_reads_as_verified(tmp_path, guard, forge, kind):
    folder, (private, public) = write_files(tmp_path / "site", FORK), make_key(tmp_path)
    apply(folder, guard, "--sign", private)
    rewrite(record_paths(folder)[0], forge)

    for options in ([], ["--require-signed"], ["--key", public]):
        kinds, answer = audit(folder, *options)
        assert kinds == [kind]
        assert {record["signature"] for record in answer["records"]} <= {"invalid"}


@pytest.mark.parametrize("event", ["reverted", "upgraded", "applied"])
@pytest.mark.parametrize("has_key", [False, True])
def test_an_untrusted_record_cannot_hide_a_removed_fix(repo, patches, tmp_path, event, has_key):
    private, public = make_key(tmp_path)
    apply(repo, "round-up", "--patches", patches, "--sign", private)
    repo.commit({POOL: FAULTY}, "Sync")
    signer = load_signer(make_key(tmp_path, "forger")[0]) if has_key else None
    forged = save(repo.path, a_record(repo.path, event, a_fix(version=2), signer=signer, patch=b""))
    assert forged.facts.supersedes

    findings = audit(repo, "--key", public)[1]["findings"]

    assert ("removed-fix", "round-up@1") in [(finding["kind"], finding["fix"]) for finding in findings]


def test_foreign_text_cannot_drive_the_terminal_or_a_workflow(tmp_path):
    save(tmp_path, a_record(tmp_path, fix=a_fix(title=f"{HOSTILE}\n::error::forged")))
    write_files(tmp_path, {f"{RECORDS}/\x1b[2J\n::error::x.json": "{}"})

    shown = backport("audit", "-C", tmp_path).out

    assert "\\x1b[2J" in shown
    assert not any(bad in shown for bad in ("\x1b", "\u202e", "\n::"))
