import json

import pytest

from backport.errors import InputError
from backport.formats.patchset import Origin
from backport.model.tree import File, Overlay
from backport.provenance.chain import MOST_LINKS
from backport.provenance.statements import RECORD, unpack
from backport.provenance.store import RECORDS, carried, load_records, parse_record
from backport.read.target import open_target
from backport.result import CheckResult, FileDigests, Problem
from support.git import Repo
from support.records import FAULTY, FIXED, FORK, POOL, a_fix, a_proof, a_record, a_result, save, sha256


def test_a_record_reads_back_as_it_was_built(tmp_path):
    repo = Repo(tmp_path, FORK)
    repo.git("remote", "add", "origin", "git@github.com:example/fork.git")
    fix = a_fix()
    proof = a_proof()
    proof.red.sanitizer = ["Invalid read of size 8"]
    checks = [CheckResult(name="lint", command=["ruff", "check"], exit_code=0, output="clean")]
    result = a_result(fix, evidence=proof, forced=True, needs_review=True, resolver="mergiraf", checks=checks)

    built = a_record(tmp_path, fix=fix, result=result)
    read = parse_record(built.name, built.data)

    assert read.is_intact
    assert read.facts == built.facts
    assert read.facts.result == result
    assert read.name.startswith("round-up-1.applied.") and sha256(read.data.decode())[:32] in read.name
    assert (read.facts.fix.digest, read.facts.adapter.digest) == (fix.digest, sha256("adapter"))
    assert read.facts.actor.name == "Maintainer <maintainer@example.com>"
    assert read.facts.fork.repository == "https://github.com/example/fork"
    assert read.facts.fork.commit == repo.git("rev-parse", "HEAD")
    assert "+    return (length + PAGE - 1) // PAGE" in read.result.diff


def test_red_is_about_the_files_before_and_green_about_those_after(tmp_path):
    parts = unpack(json.loads(a_record(tmp_path).data))

    assert parts["red"]["subject"] == [{"name": POOL, "digest": {"sha256": sha256(FAULTY)}}]
    assert parts["green"]["subject"] == parts["provenance"]["subject"]
    assert parts["green"]["subject"] == [{"name": POOL, "digest": {"sha256": sha256(FIXED)}}]
    assert (parts["red"]["predicate"]["result"], parts["red"]["predicate"]["failedTests"]) == (
        "FAILED",
        ["test_pages[17]"],
    )
    assert parts["green"]["predicate"]["result"] == "WARNED"
    assert "test_graph" not in parts["green"]["predicate"]["passedTests"]


def test_a_diff_and_a_path_that_are_not_utf8_are_kept(tmp_path):
    patch = b"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-caf\xe9\n+th\xe9\n"
    result = a_result(a_fix(), files=[FileDigests(path="caf\udce9.py", before=None, after=sha256(""))])
    built = a_record(tmp_path, result=result, patch=patch)

    assert parse_record(built.name, built.data).patch == patch


def test_no_secret_and_no_local_path_reaches_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "plain-looking-value")
    fix = a_fix(
        origin=Origin(repository="https://bot:hunter2@example.com/shelf.git", url="https://a:hunter2@example.com/1")
    )
    output = f"{tmp_path}/shelf/pool.py:3 plain-looking-value\n" + "x" * 100_000
    result = a_result(
        fix,
        evidence=a_proof(f'File "{tmp_path.parent}/venv/lib/site-packages/torch/a.py"'),
        checks=[CheckResult(name="lint", command=["lint", "--api-key", "hunter2"], exit_code=0, output=output)],
        problems=[Problem(kind="name", message=f"see {tmp_path.parent}/notes")],
        resolver="agent --token=hunter2",
    )

    record = a_record(tmp_path, fix=fix, result=result, command=["backport", "apply", "-C", str(tmp_path)])

    for private in ("hunter2", "plain-looking-value", str(tmp_path.parent)):
        assert private.encode() not in record.data
    assert record.facts.command == ("backport", "apply", "-C", ".")
    assert record.facts.result.checks[0].output.startswith("shelf/pool.py:3 [redacted]")
    assert len(record.data) < 30_000


def test_each_record_names_the_one_before_and_ends_the_application_that_it_replaces(tmp_path):
    first = save(tmp_path, a_record(tmp_path))
    other = save(tmp_path, a_record(tmp_path, fix=a_fix("other")))
    upgrade = save(tmp_path, a_record(tmp_path, "upgraded", a_fix(version=2)))
    check = save(tmp_path, a_record(tmp_path, "verified", a_fix(version=2)))
    assert carried(load_records(open_target(tmp_path).tree)) == [other, upgrade]
    revert = save(tmp_path, a_record(tmp_path, "reverted", a_fix(version=2, origin=Origin())))

    records = load_records(open_target(tmp_path).tree)
    assert records == [first, other, upgrade, check, revert]
    assert [one.facts.previous for one in records] == [(), *((one.name,) for one in records[:-1])]
    assert [one.facts.supersedes for one in records] == [(), (), (first.name,), (), (upgrade.name,)]
    assert revert.origin == upgrade.origin
    assert carried(records) == [other]


def test_links_stay_few_after_many_branches_and_none_is_forgotten(tmp_path):
    branches = [save(tmp_path, a_record(tmp_path, fix=a_fix(f"f{n}"), previous=[])) for n in range(MOST_LINKS + 4)]
    later = [save(tmp_path, a_record(tmp_path, fix=a_fix(name))) for name in ("next", "last")]

    assert [len(record.facts.previous) for record in later] == [MOST_LINKS, 5]
    assert {name for record in later for name in record.facts.previous} == {one.name for one in [*branches, later[0]]}


def test_records_are_found_in_overlays_and_survive_converted_line_endings(tmp_path):
    first = a_record(tmp_path)
    second = a_record(tmp_path, fix=a_fix("other"), previous=[first])
    save(tmp_path, first)
    tree = Overlay(open_target(tmp_path).tree, {f"{RECORDS}/{second.name}": File(second.data.replace(b"\n", b"\r\n"))})

    assert [record.name for record in load_records(tree)] == [first.name, second.name]


def test_a_later_tool_may_add_fields_but_a_newer_format_asks_for_an_upgrade(tmp_path):
    statement = json.loads(a_record(tmp_path, "verified").data)
    statement["predicate"]["mood"] = statement["predicate"]["result"]["mood"] = "fine"
    assert parse_record("x.json", json.dumps(statement).encode()).fix == "round-up@1"

    for newer in ({"predicateType": RECORD.replace("v1", "v2")}, {"predicate": {"format": 2}}):
        with pytest.raises(InputError, match="newer format"):
            parse_record("x.json", json.dumps({**statement, **newer}).encode())


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\xff",
        b"[]",
        b"3",
        b"null",
        b"{}",
        b"[" * 100_000,
        b'{"payload": 1}',
        b'{"signatures": [], "payload": "!"}',
    ],
    ids=lambda data: repr(data[:20]),
)
def test_what_is_no_record_is_refused_by_name(data):
    with pytest.raises(InputError, match=r"x\.json: this is not a record"):
        parse_record("x.json", data)
