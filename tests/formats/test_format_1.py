"""Files of the first released format keep opening, whole. The fixtures are never regenerated."""

import shutil
from pathlib import Path

import pytest

from backport.read.patchsets import Library
from support.cli import backport
from support.git import write_files
from support.shop import PRICES, REWRITTEN

FIXTURES = Path(__file__).parents[1] / "fixtures/format-1"


@pytest.fixture
def fork(tmp_path):
    return shutil.copytree(FIXTURES / "fork", tmp_path / "fork")


def test_records_are_read_and_their_signatures_hold(fork):
    assert backport("audit", "-C", fork).code == 0
    audit = backport("audit", "-C", fork, "--key", FIXTURES / "key.pub", "--json").json
    assert [(fix["fix"], fix["status"]) for fix in audit["results"]] == [
        ("first-item@1", "present"),
        ("describe@2", "present"),
    ]
    assert sorted((record["event"], record["signature"]) for record in audit["records"]) == [
        ("applied", "unsigned"),
        ("applied", "verified"),
        ("applied", "verified"),
        ("reverted", "unsigned"),
        ("upgraded", "verified"),
        ("verified", "verified"),
    ]
    assert {finding["kind"] for finding in audit["findings"]} == {"unsigned-record"}


@pytest.mark.parametrize(
    ("kind", "words"),
    [("pr", "Upstream Author"), ("html", "first-item@1"), ("cyclonedx", "pedigree"), ("openvex", "CVE-2099-0001")],
)
def test_reports_are_made_from_them(fork, kind, words):
    assert words in backport("report", kind, "-C", fork).out


def test_an_upgrade_is_reverted_by_its_records(fork):
    assert backport("revert", "describe", "-C", fork).code == 0
    assert "count = len(items)" in (fork / PRICES).read_text()


def test_patch_sets_a_port_an_adapter_and_the_configuration_still_apply(fork):
    fixed = (fork / PRICES).read_text()
    write_files(fork, {PRICES: REWRITTEN, "tests/test_prices.py": None})
    first, second = backport("apply", "-C", fork, "--json").json["results"]
    assert (first["method"], first["proof"], first["checks"][0]["exit_code"]) == ("adapted", "proven", 0)
    assert (second["status"], second["adapter"]["name"]) == ("applied", "shop")
    assert (fork / PRICES).read_text() == fixed


def test_a_matrix_and_its_output(fork):
    assert backport("matrix", fork / "matrix.yaml").code == 0
    assert backport("matrix", "--merge", FIXTURES / "matrix.json").code == 0


def test_shipped_versions_never_change():
    """Records pin these digests. A change to a patch set goes into its next version."""
    released = dict(line.split()[::-1] for line in (FIXTURES / "shipped.sha256").read_text().splitlines())
    assert released.items() <= {fix.label: fix.digest for fix in Library().all()}.items()
    assert "singleton-prefill@1" in released
