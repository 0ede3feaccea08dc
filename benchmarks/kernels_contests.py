"""The shapes at which each kernel meets the engine's own, and the calls that give both the same work."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from backport_harness import Fork
from backport_kernels.causal_conv import kernel as conv
from backport_kernels.delta_rule import chunked
from backport_kernels.delta_rule.inputs import Gates
from backport_kernels.delta_rule.kernel import gated_delta_rule
from backport_kernels.fp8.reference import encode
from backport_kernels.kv_store.kernel import store_fp8, store_int8
from backport_kernels.paged_attention.kernel import paged_attention
from backport_kernels.qsa.inputs import Layout
from backport_kernels.qsa.kernel import build_metadata
from backport_kernels.track.kernel import scatter

HEADS, KV_HEADS, HEAD_SIZE, BLOCK = 32, 8, 128, 16
GDN_HEADS, GDN_VALUE_HEADS, CHANNELS, WIDTH = 16, 32, 8192, 4
K_SCALE, V_SCALE = 0.0123, 0.0157
STORES = "vllm.v1.attention.ops.triton_reshape_and_cache_flash"
CONVOLUTIONS = "vllm.model_executor.layers.mamba.ops.causal_conv1d"
LINEAR_ATTENTION = "vllm.third_party.flash_linear_attention.ops"

# A run returns everything that it wrote.
Run = Callable[[], list[Tensor]]


@dataclass(frozen=True)
class Contest:
    """`theirs` holds each way to call the engine. `moved` is the bytes that must cross memory, if they count."""

    name: str
    ours: Run
    theirs: dict[str, Run]
    tolerance: float = 0
    moved: int = 0


def _normal(*shape: int, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    return torch.randn(shape, dtype=dtype)


def _starts(requests: int, each: int) -> Tensor:
    return torch.arange(requests + 1, dtype=torch.int32) * each


def _bytes(*tensors: Tensor) -> int:
    return sum(tensor.nbytes for tensor in tensors)


def _writing(written: list[Tensor], function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Run:
    def run() -> list[Tensor]:
        function(*arguments, **options)
        return written

    return run


def qsa(fork: Fork) -> Iterator[Contest]:
    theirs = fork.get("vllm.models.qwen4_exp.common.qsa_cache:build_qsa_metadata_triton")
    layout = Layout(storage_block_size=64, compress_ratio=4)
    for requests, each in ((1, 1), (64, 4), (256, 1), (16, 512)):
        tokens, starts = requests * each, _starts(requests, each)
        lengths = torch.randint(each, 4096, (requests,), dtype=torch.int32)
        table, slots = torch.randperm(requests * 16).int().reshape(requests, 16), torch.arange(tokens)
        capacity = (tokens + 3 * requests) // 4
        ours = partial(build_metadata, starts, lengths, table, slots, tokens, layout, work_capacity=capacity)
        out = ours()
        buffers = [torch.zeros_like(buffer) for buffer in out]
        batch = SimpleNamespace(
            num_actual_tokens=tokens,
            query_start_loc=starts,
            query_start_loc_cpu=starts.cpu(),
            seq_lens=lengths,
            slot_mapping=slots,
            block_table_tensor=table,
        )
        options = {"storage_block_size": 64, "compress_ratio": 4, "k_work_metadata_buffer": buffers[4]}
        run = _writing(buffers, theirs, batch, *buffers[:4], **options)
        yield Contest(f"QSA builder, {requests} x {each}", _writing(list(out), ours, out=out), {"": run})


def store(fork: Fork) -> Iterator[Contest]:
    theirs = fork.get(f"{STORES}:triton_reshape_and_cache_flash")
    theirs_int8 = fork.get(f"{STORES}:triton_reshape_and_cache_flash_per_token_head_quant")
    mode = fork.get("vllm.v1.kv_cache_interface:KVQuantMode.INT8_PER_TOKEN_HEAD")
    shape = (4096, BLOCK, KV_HEADS, HEAD_SIZE)
    for tokens in (256, 8192):
        rows = [_normal(tokens, KV_HEADS, HEAD_SIZE) for _ in range(2)]
        slots = torch.randperm(shape[0] * BLOCK)[:tokens]
        mine, other = ([torch.zeros(shape, dtype=torch.float8_e4m3fn) for _ in range(2)] for _ in range(2))
        yield Contest(
            f"FP8 store, {tokens} tokens",
            _writing(mine, store_fp8, *rows, *mine, slots, "fp8", K_SCALE, V_SCALE),
            {"": _writing(other, theirs, *rows, *other, slots, "fp8", torch.tensor(K_SCALE), torch.tensor(V_SCALE))},
            moved=_bytes(*rows) * 3 // 2,
        )
    mine, other = ([*torch.zeros(2, *shape, dtype=torch.int8), *torch.zeros(2, *shape[:3])] for _ in range(2))
    yield Contest(
        f"INT8 store, {len(slots)} tokens",
        _writing(mine, store_int8, *rows, *mine, slots),
        {"": _writing(other, theirs_int8, *rows, *other, slots, mode)},
        # The engine's division is approximate, and bfloat16 values often lie on a tie.
        tolerance=2e-3,
        moved=_bytes(*rows) * 3 // 2,
    )


def attention(fork: Fork) -> Iterator[Contest]:
    theirs = fork.get("vllm.v1.attention.ops.triton_unified_attention:unified_attention")
    mode = fork.get("vllm.v1.kv_cache_interface:KVQuantMode.FP8_PER_TENSOR")
    context, sm_scale = 4096, HEAD_SIZE**-0.5
    for kind, requests, each in (("decode", 64, 1), ("decode", 4, 1), ("prefill", 4, 512)):
        blocks = requests * context // BLOCK
        caches = [encode(_normal(blocks, BLOCK, KV_HEADS, HEAD_SIZE), "fp8", scale) for scale in (K_SCALE, V_SCALE)]
        q, table = _normal(requests * each, HEADS, HEAD_SIZE), torch.randperm(blocks).int().reshape(requests, -1)
        starts, lengths = _starts(requests, each), torch.full((requests,), context, dtype=torch.int32)
        mine, other = torch.zeros_like(q), torch.zeros_like(q)
        scales = {"sm_scale": sm_scale, "k_scale": K_SCALE, "v_scale": V_SCALE}
        ours = _writing([mine], paged_attention, q, *caches, table, starts, lengths, "fp8", **scales, out=mine)
        descales = [torch.tensor(scale).expand(requests, KV_HEADS) for scale in (K_SCALE, V_SCALE)]
        arguments = (q, *caches, other, starts, each, lengths, context, sm_scale, True, (-1, -1), table, 0, None)
        call = partial(_writing, [other], theirs, *arguments, *descales, kv_quant_mode=mode)
        ways = {"unsplit": call()}
        for segments in (2, 4, 8, 16, 32) if kind == "decode" else ():
            ways[f"{segments} segments"] = call(
                seq_threshold_3D=requests,
                num_par_softmax_segments=segments,
                softmax_segm_output=torch.empty(requests, HEADS, segments, HEAD_SIZE),
                softmax_segm_max=torch.empty(requests, HEADS, segments),
                softmax_segm_expsum=torch.empty(requests, HEADS, segments),
            )
        name = f"FP8 {kind} attention, {requests} x {each}, context {context}"
        yield Contest(name, ours, ways, tolerance=1e-2, moved=_bytes(*caches))


def convolution(fork: Fork) -> Iterator[Contest]:
    update, prefill = (fork.get(f"{CONVOLUTIONS}:causal_conv1d_{name}") for name in ("update", "fn"))
    plan = fork.get("vllm.v1.attention.backends.utils:compute_causal_conv1d_metadata")
    weight, bias = _normal(CHANNELS, WIDTH), _normal(CHANNELS)
    for requests, each in ((64, 1), (16, 512)):
        x, slots = _normal(requests * each, CHANNELS), torch.randperm(requests).int() + 1
        mine = _normal(requests + 1, WIDTH - 1, CHANNELS).mT
        other, y, z = mine.clone(), torch.zeros_like(x), torch.zeros_like(x)
        if each == 1:
            ours = _writing([y, mine], conv.update, x, weight, bias, mine, slots, padding=0, out=y)
            theirs = _writing([z, other], update, x, other, weight, bias, "silu", slots, out=z)
        else:
            batch = (_starts(requests, each), slots, torch.arange(requests) % 2 == 0)
            ours = _writing([y, mine], conv.prefill, x, weight, bias, mine, *batch, padding=0, out=y)
            with torch.device("cpu"):
                counts, rows, offsets = plan(batch[0].cpu(), device=x.device)
            metadata = SimpleNamespace(nums_dict=counts, batch_ptr=rows, token_chunk_offset_ptr=offsets)

            def theirs(x: Tensor = x, other: Tensor = other, batch: Any = batch, known: Any = metadata) -> list[Tensor]:
                return [prefill(x.T, weight, bias, other, *batch, metadata=known).T, other]

        name = f"Convolution {'update' if each == 1 else 'prefill'}, {requests} x {each}"
        yield Contest(name, ours, {"": theirs}, tolerance=1e-2, moved=_bytes(x, y, mine, mine))


def _recurrence(requests: int, each: int) -> tuple[Tensor, Tensor, Tensor, Gates, Tensor, Tensor, Tensor]:
    tokens = requests * each
    q, k, v = (_normal(tokens, heads, HEAD_SIZE) for heads in (GDN_HEADS, GDN_HEADS, GDN_VALUE_HEADS))
    a, b = _normal(2, tokens, GDN_VALUE_HEADS)
    gates = Gates(a, b, torch.randn(GDN_VALUE_HEADS) - 2, _normal(GDN_VALUE_HEADS))
    states = torch.randn(requests + 1, GDN_VALUE_HEADS, HEAD_SIZE, HEAD_SIZE)
    return q, k, v, gates, states, _starts(requests, each), torch.randperm(requests).int() + 1


def delta_decode(fork: Fork) -> Iterator[Contest]:
    fused = fork.get(f"{LINEAR_ATTENTION}.fused_sigmoid_gating:fused_sigmoid_gating_delta_rule_update")
    packed = fork.get(f"{LINEAR_ATTENTION}.fused_recurrent:fused_recurrent_gated_delta_rule_packed_decode")
    q, k, v, gates, states, starts, slots = arguments = _recurrence(64, 1)
    y, z, first, second = torch.zeros_like(v), torch.zeros_like(v), states.clone(), states.clone()
    mixed = torch.cat([q, k, v], dim=1).flatten(1)
    options = {"ssm_state_indices": slots, "use_qk_l2norm_in_kernel": True}

    def unpacked() -> list[Tensor]:
        inputs = (gates.a_log, gates.a, gates.b, gates.dt_bias, q[None], k[None], v[None])
        return [fused(*inputs, initial_state=first, cu_seqlens=starts, **options)[0][0], first]

    yield Contest(
        "Delta rule decode, 64 x 1",
        _writing([y, states], gated_delta_rule, *arguments, padding=0, out=y),
        {
            "unpacked": unpacked,
            "packed": _writing([z, second], packed, mixed, *gates, HEAD_SIZE**-0.5, second, z[:, None], **options),
        },
        tolerance=1e-2,
        moved=2 * _bytes(states[1:]),
    )


def delta_prefill(fork: Fork) -> Iterator[Contest]:
    theirs = fork.get(f"{LINEAR_ATTENTION}.chunk:chunk_gated_delta_rule")
    q, k, v, gates, states, *batch = _recurrence(16, 512)
    starts, slots = batch
    # The engine computes its gates and gathers its states in other kernels, which are left out of its time.
    decay = -gates.a_log.exp() * torch.nn.functional.softplus(gates.a.float() + gates.dt_bias)
    inputs, initial = [tensor[None] for tensor in (q, k, v, decay, gates.b.float().sigmoid())], states[slots]
    options = {"output_final_state": True, "cu_seqlens": starts, "use_qk_l2norm_in_kernel": True}
    for way, ours in (("chunked", chunked.gated_delta_rule), ("recurrent", gated_delta_rule)):
        y = torch.zeros_like(v)
        yield Contest(
            f"Delta rule prefill, {way}, 16 x 512",
            _writing([y], ours, q, k, v, gates, states.clone(), *batch, padding=0, out=y),
            {"chunked": lambda: [theirs(*inputs, initial_state=initial, **options)[0][0]]},
            tolerance=1e-2,
            moved=_bytes(q, k, v, y, initial, initial),
        )


def checkpoints(fork: Fork) -> Iterator[Contest]:
    theirs = fork.get("sglang.srt.models.inkling_common.sconv:fused_gather_scatter_to_sconv_cache")
    # On a GPU the engine sends bfloat16 to its built extension, and other types to its Triton kernel.
    x = _normal(8192, CHANNELS, dtype=torch.float16)
    for rows in (16, 256):
        mine = _normal(2 * rows, WIDTH - 1, CHANNELS, dtype=x.dtype)
        other = mine.clone()
        batch = (torch.randint(len(x), (rows, WIDTH - 1)), torch.arange(rows) % 4 < 3, torch.randperm(2 * rows)[:rows])
        ours = _writing([mine], scatter, mine, x, *batch)
        yield Contest(f"Checkpoint scatter, {rows} rows", ours, {"": _writing([other], theirs, x, other, *batch)})


GROUPS = {
    "qsa": ("vllm", qsa),
    "store": ("vllm", store),
    "attention": ("vllm", attention),
    "convolution": ("vllm", convolution),
    "delta-decode": ("vllm", delta_decode),
    "delta-prefill": ("vllm", delta_prefill),
    "scatter": ("sglang", checkpoints),
}
