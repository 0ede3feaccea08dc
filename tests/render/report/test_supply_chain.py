import base64

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packageurl import PackageURL

from backport.formats.patchset import Origin
from support.cli import backport
from support.git import Repo, write_files
from support.records import FAULTY, FIXED, FORK, HOSTILE, POOL, a_fix, a_record, a_result, apply, library, save

METADATA = {"shelf-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: shelf\nVersion: 1.0\n"}


def component(fork, *options):
    outcome = backport("report", "cyclonedx", "-C", fork, *options)
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(outcome.out) is None
    [only] = outcome.json["components"]
    PackageURL.from_string(only["purl"])
    return only


def statement(fork):
    document = backport("report", "openvex", "-C", fork).json
    assert {"@context", "@id", "author", "timestamp", "version", "statements"} <= set(document)
    [only] = document["statements"]
    return only


@pytest.fixture
def release(tmp_path):
    folder = write_files(tmp_path / "site", {**FORK, **METADATA})
    apply(folder, "round-up", "--patches", library(tmp_path / "patches"))
    return folder


def test_a_patched_release_has_its_pedigree(release):
    found = component(release)

    assert found["purl"] == "pkg:pypi/shelf@1.0%2Bbackport"
    assert found["pedigree"]["ancestors"][0]["purl"] == "pkg:pypi/shelf@1.0"
    [patch] = found["pedigree"]["patches"]
    assert patch["type"] == "backport"
    assert b"+    return (length + PAGE - 1) // PAGE" in base64.b64decode(patch["diff"]["text"]["content"])
    assert [(issue["type"], issue["id"]) for issue in patch["resolves"]] == [
        ("defect", "example/shelf#12"),
        ("security", "CVE-2099-0001"),
    ]


def test_a_checkout_goes_by_its_remote_and_a_cherry_pick_by_its_commit(tmp_path):
    repo, upstream = Repo(tmp_path / "fork", FORK), Repo(tmp_path / "upstream", FORK)
    repo.git("remote", "add", "origin", "https://bot:hunter2@github.com/Example/fork.git")
    commit = upstream.commit({POOL: FIXED}, "Count pages\n\nFixes CVE-2099-0002.")
    head = apply(repo, commit, "--from", upstream)["commit"]

    found = component(repo)

    assert found["purl"] == f"pkg:github/example/fork@{head}"
    assert (found["pedigree"]["commits"], found["pedigree"]["patches"][0]["type"]) == ([{"uid": commit}], "cherry-pick")
    assert statement(repo)["vulnerability"] == {"name": "CVE-2099-0002"}
    assert component(repo, "--product", "pkg:pypi/my-fork@2")["name"] == "my-fork"
    assert backport("report", "cyclonedx", "-C", repo, "--product", "my fork").code == 2


def test_an_empty_fork_and_odd_text_still_give_a_valid_bom(tmp_path):
    folder = write_files(tmp_path / "my fork", {POOL: FIXED})
    assert component(folder)["pedigree"] == {}
    assert backport("report", "openvex", "-C", folder).code == 2

    save(folder, a_record(folder, fix=a_fix(title=HOSTILE, origin=Origin(url="https://example.com/a b<c>"))))
    assert component(folder)["pedigree"]["patches"][0]["resolves"][0]["name"] == HOSTILE


def test_an_advisory_is_fixed_only_while_the_code_has_the_fix(release):
    assert (statement(release)["status"], statement(release)["products"][0]["@id"]) == (
        "fixed",
        component(release)["purl"],
    )

    write_files(release, {POOL: FIXED.replace("(length + PAGE - 1) // PAGE", "pages(length)")})
    assert statement(release)["status"] == "under_investigation"

    write_files(release, {POOL: FAULTY})
    assert (statement(release)["status"], statement(release)["action_statement"]) == (
        "affected",
        "Apply round-up@1 again.",
    )
    assert "patches" not in component(release)["pedigree"]


def test_a_reverted_or_unreviewed_fix_is_not_called_fixed(release):
    fix = a_fix("second", advisories=("CVE-2099-0001",))
    save(release, a_record(release, fix=fix, result=a_result(fix, needs_review=True)))
    assert statement(release)["status"] == "under_investigation"

    save(release, a_record(release, "reverted", fix))
    assert statement(release)["status"] == "affected"
