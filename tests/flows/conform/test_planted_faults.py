"""The fixed cases of `conform` notice faults that are planted in real releases. Without a fault, they agree."""

import pytest

from support.conform import conform
from support.releases import copy_release

pytestmark = pytest.mark.releases

VERSIONS = {"sglang": "1.0.1", "vllm": "0.22.0"}
DECODE = "sglang/kernels/ops/attention/decode_attention.py"
EXTEND = "sglang/kernels/ops/attention/extend_attention.py"
POOL = "sglang/srt/mem_cache/memory_pool.py"
VLLM_STORE = "vllm/v1/attention/ops/triton_reshape_and_cache_flash.py"

# The operation that has to notice, the file, its text and the faulty text.
FAULTS = {
    "a second tile of positions": ("attention", DECODE, "acc *= re_scale[:, None]", "pass"),
    "a second KV head": ("attention", DECODE, "cur_head // kv_group_num", "0"),
    "a second tile of the context": ("attention", EXTEND, "kv_start_idx + start_n", "kv_start_idx"),
    "the K scale of the context": ("attention-fp8", EXTEND, "sm_scale * k_scale", "sm_scale"),
    "the V scale of the store": ("store-e4m3", POOL, "cache_v.div_(v_scale)", "cache_v.div_(k_scale)"),
    "a second tile of a token": ("store-e4m3", VLLM_STORE, "tile_i * TILE_SIZE + ", ""),
}


@pytest.fixture(scope="module")
def forks(tmp_path_factory):
    return {name: copy_release(name, version, tmp_path_factory.mktemp(name)) for name, version in VERSIONS.items()}


@pytest.mark.parametrize(("operation", "path", "text", "faulty"), FAULTS.values(), ids=FAULTS)
def test_a_planted_fault_differs(forks, operation, path, text, faulty):
    fork = forks[path.partition("/")[0]]
    original = (fork / path).read_text()
    assert text in original
    (fork / path).write_text(original.replace(text, faulty))
    try:
        assert conform(fork, operation, "--cases", "0")[operation]["verdict"] == "differs"
    finally:
        (fork / path).write_text(original)


def test_decode_alone_does_not_make_attention_agree(forks):
    extend = forks["sglang"] / EXTEND
    moved = extend.rename(extend.with_name("moved.py"))
    try:
        row = conform(forks["sglang"], "attention", "--cases", "0")["attention"]
    finally:
        moved.rename(extend)
    assert row["verdict"] == "absent"
    assert "extend_attention_fwd" in row["message"]
