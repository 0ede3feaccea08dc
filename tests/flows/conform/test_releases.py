"""`conform`, `adapter` and `--with-test` on real releases."""

import re
import shlex
import subprocess
import sys

import pytest

from backport.decide.proofs import confirm_fix
from backport.flows.workspace import open_workspace
from backport.prove.options import ProveOptions
from support.cli import backport
from support.conform import conform, having
from support.releases import copy_release, release

pytestmark = pytest.mark.releases

OLD_VLLM = {"gdn-split", "store-e5m2", "store-int8"}


@pytest.mark.parametrize(
    ("name", "version", "differing", "agreeing"),
    [
        ("vllm", "0.21.0", {*OLD_VLLM, "attention-fp8-query"}, 8),
        ("vllm", "0.22.0", OLD_VLLM, 9),
        ("vllm", "0.35.0", {"qsa-torch", "qsa-triton", "store-e5m2"}, 11),
        ("revolta", "0.1.4", OLD_VLLM, 11),
        ("sglang", "0.5.17", {"track-rows", "attention", "attention-fp8"}, 9),
        ("sglang", "1.0.1", set(), 12),
    ],
)
def test_conform_finds_the_known_bugs_and_nothing_else(name, version, differing, agreeing):
    rows = conform(release(name, version))
    assert (having(rows, "differs"), having(rows, "could-not-run")) == (differing, set())
    assert len(having(rows, "agrees")) == agreeing


def test_sglangs_earlier_layout_is_run_and_its_decode_bug_is_narrowed_down():
    rows = conform(release("sglang", "0.5.15"), "cache-dtype", "store-e5m2", "attention-fp8", "--cases", "0")
    assert having(rows, "agrees") == {"cache-dtype", "store-e5m2"}
    attention = rows["attention-fp8"]
    assert (attention["verdict"], attention["cases"] - attention["agreeing"]) == ("differs", 1)
    assert (attention["case"]["kv_heads"], attention["case"]["group"]) == (2, 17)


def test_conform_names_the_fp8_faults_and_repeats_them():
    rows = conform(release("vllm", "0.21.0"), "attention-fp8-query", "store-e5m2")
    assert rows["attention-fp8-query"]["message"].startswith("the K and V scales are dropped")
    assert rows["store-e5m2"]["message"] == "asked for fp8_e5m2, the store writes the bytes of fp8_e4m3"
    for row in rows.values():
        assert backport(*shlex.split(row["reproduce"])[1:], "--json").result["message"] == row["message"]


@pytest.mark.parametrize(
    ("name", "version", "values"),
    [
        ("vllm", "0.19.1", {"state-padding": "-1"}),
        ("vllm", "0.20.0", {"state-padding": "0"}),
        ("vllm", "0.35.0", {"state-padding": "0", "qsa-outputs": "4"}),
        ("revolta", "0.1.4", {"state-padding": "-1", "qsa-outputs": "3"}),
        ("sglang", "0.5.17", {"state-padding": "-1"}),
    ],
)
def test_shipped_declarations_hold(name, version, values):
    done = backport("adapter", "check", "-C", release(name, version), "--json")
    assert done.code == 0
    assert {row["convention"]: row["observed"] for row in done.json["results"] if row["verdict"] == "holds"} == values


def test_a_wrong_declaration_is_contradicted():
    done = backport("adapter", "check", "-C", release("vllm", "0.20.0"), "--adapter", "1cat-vllm")
    assert done.code == 1
    assert "state-padding: contradicted" in done.out


def test_init_drafts_a_working_adapter_for_a_renamed_fork(tmp_path):
    fork = copy_release("vllm", "0.22.0", tmp_path / "fork")
    for file in (fork / "vllm").rename(fork / "swift").rglob("*.py"):
        file.write_bytes(re.sub(rb"\bvllm\b", b"swift", file.read_bytes()))
    drafted = backport("adapter", "init", "swift", "-C", fork, "--json").result
    assert drafted["extends"] == "vllm"
    assert "`adapter: swift`" in drafted["notes"][0]
    (fork / "backport.yaml").write_text("format: 1\nadapter: swift\n")
    checked = backport("adapter", "check", "-C", fork, "--json")
    assert (checked.code, checked.json["results"][0]["declared"]) == (0, "0")
    rows = conform(fork, "conv-update", "store-int8")
    assert (having(rows, "agrees"), having(rows, "differs")) == ({"conv-update"}, {"store-int8"})


@pytest.mark.parametrize(
    ("name", "version", "fix", "operation"),
    [
        ("vllm", "0.30.0", "singleton-prefill", "gdn-split"),
        ("vllm", "0.23.0", "kv-int8-rounding", "store-int8"),
        ("vllm", "0.29.0", "qsa-clamp", "qsa-triton"),
        ("sglang", "0.5.17", "track-buffer-zeroing", "track-rows"),
    ],
)
def test_a_left_test_and_conform_both_follow_the_fix(tmp_path, name, version, fix, operation):
    fork = copy_release(name, version, tmp_path / "fork")
    applied = backport("apply", fix, "-C", fork, "--with-test", "--no-verify", "--json").result

    def own_run():
        command = [sys.executable, "-m", "pytest", "-q", "tests"]
        return subprocess.run(command, cwd=fork, capture_output=True, text=True).stdout.splitlines()[-1]

    assert own_run().startswith("1 passed")
    assert having(conform(fork, operation), "agrees") == {operation}
    for path in (file["path"] for file in applied["files"] if file["path"].startswith(f"{name}/")):
        (fork / path).write_bytes((release(name, version) / path).read_bytes())
    assert own_run().startswith("1 failed")


def test_a_fix_that_keeps_padded_rows_stays_red_where_slot_zero_is_live(tmp_path):
    fork = copy_release("revolta", "0.1.4", tmp_path / "fork")
    assert backport("apply", "singleton-prefill", "-C", fork, "--no-verify").code == 0
    builder = fork / "vllm/v1/attention/backends/gdn_attn.py"
    kept = "num_kept = int(query_start_loc_cpu.diff().nonzero()[-1]) + 1"
    assert kept in builder.read_text()
    builder.write_text(builder.read_text().replace(kept, "num_kept = len(query_start_loc_cpu) - 1"))
    workspace = open_workspace(fork)
    proof = confirm_fix(workspace.fixes(["singleton-prefill"])[0], workspace.adapter, workspace.tree, ProveOptions())
    assert proof.verdict == "still-red"
    assert any("belong to no request" in case.message for case in proof.green.cases)
