import sys
from pathlib import Path

import pytest

import backport_kernels
from support.cli import backport
from support.git import Repo, snapshot, write_files
from support.records import FIXED, FORK, POOL, apply, library, make_key, patch_file

PAGES = """\
import json
from shelf.pool import pages_needed

open("litter", "x").close()
print("engine starting")
for length in LENGTHS:
    print(json.dumps({"request": length, "tokens": [0, pages_needed(length)]}))
"""


@pytest.fixture
def repo(tmp_path):
    scripts = {"whole.py": PAGES.replace("LENGTHS", "(16, 32)"), "partial.py": PAGES.replace("LENGTHS", "(16, 17)")}
    repo = Repo(tmp_path / "fork", {**FORK, **scripts})
    library(repo.path / ".backport/patches")
    repo.commit({})
    return repo


def parity(fork, *arguments, fix="round-up"):
    outcome = backport("parity", fix, "-C", fork, "--json", *arguments)
    return outcome.code, outcome.result["parity"] if outcome.json["results"] else outcome.json["error"]


def test_the_result_is_signed_committed_and_described(repo, tmp_path):
    private, public = make_key(tmp_path)
    apply(repo, "round-up", "--sign", private)

    assert parity(repo, "--sign", private, "--", sys.executable, "whole.py")[0] == 0
    code, found = parity(repo, "--sign", private, "--", sys.executable, repo.path / "partial.py")

    assert (code, found["verdict"]) == (1, "differs")
    assert [pair["exact_matches"] for pair in found["comparisons"]] == [2, 1, 1]
    assert (repo.git("status", "--porcelain"), repo.read(POOL)) == ("", FIXED)
    assert backport("audit", "-C", repo, "--key", public).code == 0
    text = backport("report", "pr", "-C", repo).out
    assert "**Parity: differs**" in text and "request 17, position 1: 2 against 1" in text
    assert "backport parity round-up -- " in text and str(tmp_path) not in text and "no parity run" not in text
    assert "Parity: differs" in backport("report", "html", "-C", repo).out


def test_a_fix_can_be_measured_before_it_is_applied(repo, tmp_path, monkeypatch):
    write_files(tmp_path, {"outside.py": repo.read("partial.py")})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(repo.path))
    before = snapshot(repo.path)

    assert parity(repo, "--records", "kept", "--", sys.executable, "outside.py")[0] == 1
    assert snapshot(repo.path) == before
    apply(repo, "round-up")
    text = backport("report", "pr", "-C", repo, "--records", "kept").out
    assert "**Parity: differs**" in text and "other contents" not in text


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("import os; print('{\"tokens\": [%d]}' % os.getpid())", "the two patched runs disagree"),
        ("print('{\"tokens\": [1]}'); raise SystemExit(5)", "the run 'patched' exited with 5"),
        ("from shelf.pool import *; print('{\"tokens\": [%d]}' % (1 / pages_needed(1)))", "'unpatched' exited with 1"),
    ],
)
def test_parity_is_not_established(repo, script, reason):
    apply(repo, "round-up")

    code, found = parity(repo, "--no-commit", "--", sys.executable, "-c", script)

    assert (code, found["verdict"]) == (3, "not-established")
    assert reason in found["reason"]
    assert "**Parity: not established**" in backport("report", "pr", "-C", repo).out


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--", "true"], 2, "printed no tokens"),
        (["--", "no-such-program-here"], 2, "exited with 127"),
        (["--", "echo", '{"tokens": 1}'], 2, "line 1"),
        (["--", "sh", "-c", "echo out of memory >&2; exit 1"], 4, "out of memory"),
        (["--timeout", "0.2", "--", "sleep", "60"], 4, "was ended after 0.2 s"),
        (["--tolerance", "nan", "--", "true"], 2, "--tolerance"),
        ([], 2, "COMMAND"),
    ],
)
def test_a_command_that_gives_nothing_leaves_no_record(repo, arguments, code, message):
    before = snapshot(repo.path)

    found, error = parity(repo, *arguments)

    assert (found, message in error["message"]) == (code, True)
    assert snapshot(repo.path) == before


def test_a_fix_without_a_record_cannot_be_taken_out(repo):
    repo.commit({POOL: FIXED})

    code, error = parity(repo, "--", "true")

    assert code == 2 and "no record says what it changed" in error["message"]


def test_the_command_never_sees_the_signing_key(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("BACKPORT_SIGNING_KEY", str(make_key(tmp_path, "private-half")[0]))
    script = "import os; assert 'private-half' not in str(os.environ); print('{\"tokens\": [1]}')"

    assert parity(repo, "--", sys.executable, "-c", script)[0] == 0
    assert backport("audit", "-C", repo, "--require-signed").code == 0


def test_the_kernels_decode_loop_shows_what_stale_track_rows_do(tmp_path):
    """The fork is a copy of the kernels whose loop leaves unused track rows stale. The fix zeroes them."""
    pytest.importorskip("torch")
    source, loop = Path(backport_kernels.__file__).parent, "backport_kernels/track/decode.py"
    files = {f"backport_kernels/{path.relative_to(source)}": path.read_text() for path in source.rglob("*.py")}
    stale = files[loop].replace("zero_track_rows=self.zero_track_rows", "zero_track_rows=False")
    fork = write_files(tmp_path / "fork", {**files, loop: stale})
    apply(fork, patch_file(tmp_path / "zero.patch", {loop: stale}, {loop: files[loop]}))

    code, found = parity(fork, "--", sys.executable, "-m", "backport_kernels.track.decode", fix="zero.patch")

    control, across, _ = found["comparisons"]
    assert (code, found["verdict"]) == (1, "differs")
    assert (control["exact_matches"], control["logprobs_differing"]) == (control["requests"], 0)
    assert across["exact_matches"] < across["requests"] or across["logprobs_differing"]
