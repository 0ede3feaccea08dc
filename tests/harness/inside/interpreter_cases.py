"""Run by test_interpreter.py, in a harness process."""

import pytest
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.runtime import interpreter

from backport_harness import HarnessFault, OutOfBounds
from backport_harness.guards import Guarded
from backport_harness.interpreter import bounds, planted
from backport_harness.ledger import LEDGER


@triton.jit
def copy(source, target, N: tl.constexpr, shift=0):
    lanes = tl.arange(0, N)
    tl.store(target + lanes, tl.load(source + lanes + shift))


@pytest.mark.parametrize(
    ("shift", "message"), [(1, "1 invalid 4-byte read in copy, from byte 16"), (-2, "2 .* byte -8")]
)
def test_read_outside_a_view(shift, message):
    with pytest.raises(OutOfBounds, match=f"{message} of source, which has 16"):
        copy[(1,)](torch.zeros(12)[4:8], torch.zeros(4), 4, shift)


def test_strided_view_spans_its_gaps():
    target = torch.zeros(4)
    copy[(1,)](torch.arange(8.0).view(2, 4)[:, :1], target, 4)
    assert target.tolist() == [0, 1, 2, 3]


@triton.jit
def stray(first, second, HOW: tl.constexpr):
    lanes = tl.arange(0, 4)
    if HOW == "atomic":
        tl.atomic_add(first + lanes + 1, 1)
    elif HOW == "swap":
        tl.atomic_cas(first + 4, 0, 1)
    elif HOW == "choice":
        tl.store(tl.where(lanes < 2, first, second) + 100, 1)
    elif HOW == "cast":
        tl.store(first.to(tl.pointer_type(tl.int64)) + lanes, 1)
    elif HOW == "matrix":
        tl.store(tl.trans((first + lanes)[:, None] + lanes[None, :]), 1)
    elif HOW == "descriptor":
        tl.make_tensor_descriptor(first, [2, 4], [4, 1], [2, 4]).store([0, 0], tl.full([2, 4], 1, tl.int32))


@pytest.mark.parametrize("how", ["atomic", "swap", "choice", "cast", "matrix", "descriptor"])
def test_stray_write_is_found_and_not_carried_out(how):
    memory = torch.zeros(256, dtype=torch.int32)
    with pytest.raises(OutOfBounds, match="of first"):
        stray[(1,)](memory[:4], memory[4:8], how)
    assert not memory[4:].any()


def test_pointer_from_a_table_is_let_through_and_noted():
    @triton.jit
    def indirect(table):
        tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 3.0)

    target = torch.zeros(1)
    indirect[(1,)](torch.tensor([target.data_ptr()]))
    assert target.item() == 3
    assert any("from integers" in note for note in LEDGER.not_tested)


def test_launch_takes_what_a_compiled_one_takes():
    @triton.autotune([triton.Config({"N": 4}), triton.Config({"N": 8})], key=[])
    @triton.jit
    def fill(target, count, value, on, N: tl.constexpr):
        lanes = tl.program_id(0) * N + tl.arange(0, N)
        for _ in range(count):
            tl.store(target + lanes, value.to(tl.float32), mask=(lanes < count) & on)

    def grid(meta):
        assert type(meta["count"]) is int
        return [triton.cdiv(meta.pop("count"), meta["N"])]

    target = torch.zeros(6)
    fill[grid](target, 6, 1.5, True)
    assert target.tolist() == [1.5] * 6


@pytest.mark.parametrize("kind", [torch.float8_e4m3fn, torch.float8_e5m2])
def test_fp8_decodes_every_code_and_rounds_like_torch(kind):
    codes = torch.arange(256, dtype=torch.uint8).view(kind)
    decoded = torch.zeros(256)
    copy[(1,)](codes, decoded, 256)
    torch.testing.assert_close(decoded, codes.float(), rtol=0, atol=0, equal_nan=True)

    finite = codes.float()[codes.float().isfinite()].sort().values
    ties = (finite[1:] + finite[:-1]) / 2
    values = torch.cat([ties, ties * 1.001, ties * 0.999, torch.full([1024], 1e9)])[:1024]
    encoded = torch.zeros(1024, dtype=kind)
    copy[(1,)](values, encoded, 1024)
    assert encoded.float().tolist() == values.clamp(finite[0], finite[-1]).to(kind).float().tolist()


def test_rounding_towards_zero():
    @triton.jit
    def truncate(source, target):
        lanes = tl.arange(0, 2)
        tl.store(target + lanes, tl.load(source + lanes).to(tl.float8e4nv, fp_downcast_rounding="rtz"))

    target = torch.zeros(2, dtype=torch.float8_e4m3fn)
    truncate[(1,)](torch.tensor([1.97, -1.97]), target)
    assert target.float().tolist() == [1.875, -1.875]


@triton.jit
def compute(left, right, target, HOW: tl.constexpr):
    cells = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    a, b = tl.load(left + cells), tl.load(right + cells)
    if HOW == "dot":
        result = tl.dot(a, b)
    elif HOW == "arithmetic":
        result = -a * b + 2
    elif HOW == "compare":
        result = tl.where(a < b, tl.abs(a), b)
    elif HOW == "sum":
        result = tl.sum(a, 1)[:, None] + tl.zeros_like(b)
    elif HOW == "scan":
        result = tl.cumsum(a, 1)
    elif HOW == "integers":
        result = a.to(tl.int32).to(tl.bfloat16)
    elif HOW == "libdevice":
        result = libdevice.tanh(a.to(tl.float32)) + libdevice.round(b.to(tl.float32) / 2)
    tl.store(target + cells, result)


EXPECTED = {
    "dot": lambda a, b: a @ b,
    "arithmetic": lambda a, b: -a * b + 2,
    "compare": lambda a, b: torch.where(a < b, a.abs(), b),
    "sum": lambda a, b: a.sum(1, keepdim=True).expand(16, 16),
    "scan": lambda a, b: a.cumsum(1),
    "integers": lambda a, b: a,
    "libdevice": lambda a, b: a.tanh() + (b / 2 + b.sign() / 2).trunc(),
}


@pytest.mark.parametrize("how", EXPECTED)
def test_bfloat16(how):
    # Small integers, so that every result is exact.
    a, b = torch.randint(-5, 6, (2, 16, 16), generator=torch.Generator().manual_seed(0)).float()
    target = torch.zeros(16, 16)
    compute[(1,)](a.bfloat16(), b.bfloat16(), target, how)
    torch.testing.assert_close(target, EXPECTED[how](a, b))


def test_kernel_of_a_tree_finds_its_globals_and_helpers(fork):
    target = torch.zeros(1)
    fork.get("toy.kernels:kernel")[(1,)](target)
    assert target.item() == 6
    assert fork.get("toy.kernels:T") == "the module's own"


@pytest.mark.parametrize(
    ("owner", "name", "broken", "complaint"),
    [
        (bounds, "_checked", lambda pointers, mask, access: mask, "read went unnoticed"),
        (bounds, "_inherit", lambda handle, sources: handle, "read went unnoticed"),
        (interpreter, "_convert_float", lambda data, *_: (data * 0).astype("uint8"), "FP8"),
    ],
)
def test_planted_fault_exposes_a_hook_that_does_not_hold(monkeypatch, owner, name, broken, complaint):
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(HarnessFault, match=complaint):
        planted.prove_hooks()


def test_guard_shows_a_write_beside_the_output():
    buffer = Guarded([3], torch.int64, "cpu", "slots")
    buffer.tensor.zero_()
    buffer.check()
    buffer.tensor.as_strided([4], [1]).zero_()
    with pytest.raises(OutOfBounds, match="8 bytes of the guard after slots"):
        buffer.check()


@triton.jit
def square(values):
    tl.store(values, tl.load(values) * tl.load(values))


def test_integers_wrap_around_as_on_a_gpu():
    values = torch.tensor([65_537], dtype=torch.int32)
    square[(1,)](values)
    assert values.item() == 131_073
