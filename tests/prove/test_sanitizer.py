"""The log parser, on logs that compute-sanitizer wrote for our runs on Hopper cards."""

from pathlib import Path

import pytest

from backport.errors import EnvironmentFault
from backport.prove.sanitizer import Findings, find_sanitizer, parse_log, read_log

LOGS = Path(__file__).with_name("logs")
READS = (LOGS / "invalid-reads.log").read_text()


@pytest.mark.parametrize(
    ("name", "accesses"),
    [
        ("clean", ()),
        ("invalid-reads", ("3 invalid 8-byte reads in _build_qsa_metadata_kernel at qsa_cache.py:306",)),
        ("invalid-write", ("1 invalid 8-byte write in kernel at copy.py:8",)),
    ],
)
def test_real_logs(name, accesses):
    assert read_log(LOGS / f"{name}.log") == Findings(accesses)


def test_errors_beyond_the_print_limit_are_counted():
    findings = parse_log(READS.replace("SUMMARY: 3", "SUMMARY: 103"))
    assert findings.others == ("100 of: errors that the log counts and does not show",)


def test_a_log_without_its_summary_vouches_for_nothing(tmp_path):
    assert "without its summary" in parse_log(READS.partition("========= ERROR SUMMARY")[0]).fault
    assert "without its summary" in read_log(tmp_path / "never-written.log").fault


def test_a_card_that_is_not_checked_is_a_fault():
    log = (LOGS / "clean.log").read_text().replace("\n", "\n========= Error: Device not supported.\n", 1)
    assert "did not check" in parse_log(log).fault


def test_a_missing_sanitizer_is_a_fault(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    with pytest.raises(EnvironmentFault, match="not on PATH"):
        find_sanitizer()
