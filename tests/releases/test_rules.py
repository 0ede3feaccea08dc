"""Commits written on a newer vLLM, carried by the shipped adapters' rules onto a 1Cat descendant."""

import re

import pytest

from support.cli import backport
from support.git import Repo
from support.releases import copy_release, release

pytestmark = pytest.mark.releases
QSA = "vllm/models/qwen4_exp/common/qsa_cache.py"
FOUR_OUTPUTS = r"(?m)^    return token_to_req, .*slot_mapping\n"


@pytest.fixture
def carry(tmp_path):
    fork = copy_release("revolta", "0.1.4", tmp_path / "fork")

    def carry(path, pattern, replacement):
        text = (release("vllm", "0.30.0") / path).read_text()
        upstream = Repo(tmp_path / "upstream", {path: text})
        fix = upstream.commit({path: re.sub(pattern, replacement, text)}, "Fix")
        return backport("apply", fix, "--from", upstream, "-C", fork, "--json").result

    return carry


def added(result):
    return [line[1:].strip() for line in result["diff"].splitlines() if line.startswith("+ ")]


def test_a_four_output_change_lands_with_three(carry):
    result = carry(QSA, FOUR_OUTPUTS, r"    if num_tokens == 1:\n    \g<0>\g<0>")
    assert result["status"] == "applied"
    assert set(added(result)) == {"if num_tokens == 1:", "return token_to_req, logical_positions, slot_mapping"}


def test_a_change_that_needs_the_fourth_output_conflicts(carry):
    result = carry(QSA, FOUR_OUTPUTS, r"    slot_mapping[visible_blocks == 0] = -1\n\g<0>")
    assert result["status"] in ("conflict", "needs-prerequisite")
    assert "visible_blocks" in result["problems"][0]["message"]


def test_a_kernels_path_and_padding_follow_the_fork(carry):
    path = "vllm/third_party/flash_linear_attention/ops/fused_sigmoid_gating.py"
    result = carry(path, r"if final_state_idx > 0:", "if final_state_idx > 0 and T > 0:")
    assert result["files"][0]["path"] == "vllm/model_executor/layers/fla/ops/fused_sigmoid_gating.py"
    assert added(result) == ["if final_state_idx >= 0 and T > 0:"]
