"""The paged stores in Torch."""

from __future__ import annotations

import torch
from torch import Tensor

from backport_kernels import validate
from backport_kernels.fp8.reference import encode
from backport_kernels.kv_store.inputs import INT8_LARGEST, INT8_SMALLEST_SCALE, check_fp8, check_int8


def store_fp8(
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    slot_mapping: Tensor,
    cache_dtype: str,
    k_scale: float = 1.0,
    v_scale: float = 1.0,
) -> None:
    """Encodes key and value [tokens, kv_heads, head_size] into their slots. Negative slots are skipped."""
    check_fp8(key, value, key_cache, value_cache, slot_mapping, cache_dtype, k_scale, v_scale)
    tokens, places = _places(slot_mapping, key_cache)
    for rows, cache, scale in ((key, key_cache, k_scale), (value, value_cache, v_scale)):
        cache.view(torch.uint8)[places] = encode(rows[tokens], cache_dtype, scale).view(torch.uint8)


def store_int8(
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    k_scales: Tensor,
    v_scales: Tensor,
    slot_mapping: Tensor,
) -> None:
    """Stores each finite head with the scale amax / 127, rounding half away from zero. Negative slots are skipped."""
    check_int8(key, value, key_cache, value_cache, k_scales, v_scales, slot_mapping)
    tokens, places = _places(slot_mapping, key_cache)
    largest = torch.tensor(INT8_LARGEST, device=key.device)
    for rows, cache, scales in ((key, key_cache, k_scales), (value, value_cache, v_scales)):
        heads = rows[tokens].float()
        scale = (heads.abs().amax(-1) / largest).clamp(min=INT8_SMALLEST_SCALE)
        # Engines multiply by the reciprocal, which can fall on the other side of a tie from the quotient.
        scaled = heads * scale.reciprocal()[..., None]
        cache[places] = (scaled + 0.5 * scaled.sign()).trunc().to(torch.int8)
        scales[places] = scale


def _places(slot_mapping: Tensor, cache: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    """The tokens to store, and the block and offset of each."""
    blocks, block_size = cache.shape[:2]
    tokens = (slot_mapping >= 0).nonzero().flatten()
    slots = slot_mapping[tokens]
    validate.destinations("slot_mapping", slots.tolist(), blocks * block_size)
    return tokens, (slots // block_size, slots % block_size)
