"""The whole path on real releases. matrix.yaml has the status of every fix on every release."""

import re
import shutil

import pytest

from backport.read.folders import shipped
from support.cli import backport
from support.git import Repo, snapshot
from support.releases import copy_release

pytestmark = pytest.mark.releases
SOURCE = "vllm/models/qwen4_exp/common/qsa_cache.py"


def outcomes(run):
    found = [case["outcome"] for case in run["cases"]]
    return found.count("failed"), found.count("passed")


def test_verify_apply_and_apply_again_in_a_checkout(tmp_path):
    repo = Repo(copy_release("vllm", "0.29.0", tmp_path))
    repo.commit({})
    assert backport("verify", "qsa-clamp", "-C", repo).code == 1
    result = backport("apply", "qsa-clamp", "-C", repo, "--json").result
    assert (result["status"], result["proof"], result["adapter"]["name"]) == ("applied", "proven", "vllm")
    assert (outcomes(result["evidence"]["red"]), outcomes(result["evidence"]["green"])) == ((8, 16), (0, 24))
    assert SOURCE in result["evidence"]["green"]["loaded"]
    assert "Adapted-from: vllm-project/vllm#58040" in repo.git("log", "-1", "--format=%(trailers)")

    before = snapshot(tmp_path)
    assert backport("apply", "qsa-clamp", "-C", repo, "--json").result["status"] == "present"
    assert backport("verify", "qsa-clamp", "-C", repo).code == 0
    assert snapshot(tmp_path) == before


def test_clamping_only_the_torch_builder_is_still_red(tmp_path):
    tree = copy_release("vllm", "0.29.0", tmp_path / "tree")
    spec = shutil.copytree(shipped("patches") / "qsa-clamp", tmp_path / "sets/qsa-clamp") / "1/patch.yaml"
    parts = re.split(r"(?m)^(?=  - name:|regression:)", spec.read_text())
    spec.write_text("".join(part for part in parts if not part.startswith("  - name:") or "Torch" in part[:50]))
    before = snapshot(tree)
    done = backport("apply", "qsa-clamp", "--patches", tmp_path / "sets", "-C", tree, "--json")
    assert (done.code, done.result["status"], done.result["proof"]) == (3, "rejected", "still-red")
    assert snapshot(tree) == before


def test_a_three_output_fork_without_its_clamp(tmp_path):
    source = copy_release("revolta", "0.1.4", tmp_path) / SOURCE
    clamp = r"min\(\s*(int\(common_attn_metadata\.query_start_loc_cpu\[-1\]\)),\s*num_tokens,?\s*\)"
    text, count = re.subn(clamp, r"\1", source.read_text())
    assert count == 2
    source.write_text(text)
    result = backport("apply", "qsa-clamp", "-C", tmp_path, "--json").result
    assert (result["status"], result["proof"], result["adapter"]["name"]) == ("applied", "proven", "1cat-vllm")
    assert re.findall("return .*", source.read_text()) == re.findall("return .*", text)
