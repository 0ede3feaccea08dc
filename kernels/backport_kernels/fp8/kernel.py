"""The FP8 codecs in Triton.

From compute capability 8.9 they use the GPU's conversions. Elsewhere they work on the bits: older cards have no e4m3,
and the interpreter's conversions round wrongly.
"""

from __future__ import annotations

import torch
import triton.language as tl
from torch import Tensor

from backport_kernels.fp8.inputs import NAN_CODE, check_decode, check_encode
from backport_kernels.launch import capability, ceil_div, jit, launch

_LANES = 1024
_NAN_CODE = tl.constexpr(NAN_CODE)


def encode(x: Tensor, cache_dtype: str, scale: float = 1.0) -> Tensor:
    """See the reference."""
    dtype = check_encode(x, cache_dtype, scale)
    codes = x.new_empty(x.shape, dtype=dtype)
    grid = (ceil_div(x.numel(), _LANES),)
    launch(_encode, grid, x.contiguous(), codes.view(torch.uint8), x.numel(), float(scale), _LANES, **codec(codes))
    return codes


def decode(codes: Tensor, scale: float = 1.0) -> Tensor:
    """See the reference."""
    check_decode(codes, scale)
    x = codes.new_empty(codes.shape, dtype=torch.float32)
    grid = (ceil_div(x.numel(), _LANES),)
    launch(_decode, grid, x, codes.view(torch.uint8).contiguous(), x.numel(), float(scale), _LANES, **codec(codes))
    return x


def codec(codes: Tensor) -> dict[str, bool]:
    """The constants that `to_codes` and `to_half` need for a tensor of codes."""
    return {"E5M2": codes.dtype == torch.float8_e5m2, "NATIVE": capability(codes) >= (8, 9)}


@jit
def to_codes(x: tl.tensor, scale: tl.tensor, E5M2: tl.constexpr, NATIVE: tl.constexpr) -> tl.tensor:
    """The bytes for x / scale."""
    x, scale = x.to(tl.float32), tl.cast(scale, tl.float32)
    # Triton's `/` is approximate, and would put some values on the wrong side of a tie.
    if NATIVE:
        codes = _divide(x, scale).to(tl.float8e5 if E5M2 else tl.float8e4nv).to(tl.uint8, bitcast=True)
    elif E5M2:
        codes = _round_bits(tl.div_rn(x, scale), 2, 15, 57344.0)
    else:
        codes = _round_bits(tl.div_rn(x, scale), 3, 7, 448.0)
    return codes


@jit
def _divide(x: tl.tensor, scale: tl.tensor) -> tl.tensor:
    """The rounded quotient, without the branch that `div_rn` takes for each value: an estimate, and one correction.

    Far outside the range of FP8 the estimate is enough, and the correction would spoil infinities and the sign of zero.
    """
    reciprocal = tl.div_rn(1.0, scale)
    estimate = x * reciprocal
    corrected = tl.fma(tl.fma(estimate, -scale, x), reciprocal, estimate)
    return tl.where((tl.abs(estimate) > 1e-6) & (tl.abs(estimate) < 1e6), corrected, estimate)


@jit
def _round_bits(x: tl.tensor, MANTISSA: tl.constexpr, BIAS: tl.constexpr, LARGEST: tl.constexpr) -> tl.tensor:
    magnitude = tl.minimum(tl.abs(x), LARGEST)
    bits = magnitude.to(tl.int32, bitcast=True)
    odd = (bits >> (23 - MANTISSA)) & 1
    normal = ((bits + odd + ((1 << (22 - MANTISSA)) - 1)) >> (23 - MANTISSA)) - ((127 - BIAS) << MANTISSA)
    # The last place of this power of two is the smallest subnormal, so adding it rounds to the subnormals.
    anchor = tl.full([], (127 + 24 - BIAS - MANTISSA) << 23, tl.int32)
    subnormal = (magnitude + anchor.to(tl.float32, bitcast=True)).to(tl.int32, bitcast=True) - anchor
    sign = (x.to(tl.int32, bitcast=True) >> 24) & 0x80
    code = tl.where(bits < ((128 - BIAS) << 23), subnormal, normal) | sign
    return tl.where(x == x, code, _NAN_CODE).to(tl.uint8)


@jit
def to_half(codes: tl.tensor, E5M2: tl.constexpr, NATIVE: tl.constexpr) -> tl.tensor:
    """The values of bytes, in float16, which holds those of both formats exactly."""
    if E5M2:
        values = (codes.to(tl.uint16) << 8).to(tl.float16, bitcast=True)
    elif NATIVE:
        values = codes.to(tl.float8e4nv, bitcast=True).to(tl.float16)
    else:
        magnitude = codes.to(tl.uint16) & 0x7F
        bits = tl.where(magnitude == _NAN_CODE, 0x7E00, magnitude << 7) | ((codes.to(tl.uint16) & 0x80) << 8)
        # Read as float16, the exponent has a bias that is too large by 8.
        values = bits.to(tl.uint16).to(tl.float16, bitcast=True) * 256
    return values


@jit
def pair_to_half(pairs: tl.tensor, BYTE: tl.constexpr, E5M2: tl.constexpr, NATIVE: tl.constexpr) -> tl.tensor:
    """As `to_half`, for the low (0) or the high (1) byte of each 16-bit word."""
    if NATIVE and not E5M2:
        # Both bytes share one permutation of two words. The compiler would take the words apart and repack them.
        order: tl.constexpr = "{other, own}" if BYTE else "{own, other}"
        values = tl.inline_asm_elementwise(
            "{ .reg .b32 sorted; .reg .b16 own, other; prmt.b32 sorted, $1, $1, 0x3120; mov.b32 "
            + order
            + ", sorted; cvt.rn.f16x2.e4m3x2 $0, own; }",
            "=r,r",
            [pairs],
            dtype=tl.float16,
            is_pure=True,
            pack=2,
        )
    else:
        values = to_half((pairs >> 8 * BYTE).to(tl.uint8), E5M2, NATIVE)
    return values


@jit
def _encode(
    x: tl.tensor,
    codes: tl.tensor,
    size: tl.tensor,
    scale: tl.tensor,
    LANES: tl.constexpr,
    E5M2: tl.constexpr,
    NATIVE: tl.constexpr,
) -> None:
    index = tl.program_id(0).to(tl.int64) * LANES + tl.arange(0, LANES)
    values = tl.load(x + index, mask=index < size, other=0)
    tl.store(codes + index, to_codes(values, scale, E5M2, NATIVE), mask=index < size)


@jit
def _decode(
    x: tl.tensor,
    codes: tl.tensor,
    size: tl.tensor,
    scale: tl.tensor,
    LANES: tl.constexpr,
    E5M2: tl.constexpr,
    NATIVE: tl.constexpr,
) -> None:
    index = tl.program_id(0).to(tl.int64) * LANES + tl.arange(0, LANES)
    values = to_half(tl.load(codes + index, mask=index < size, other=0), E5M2, NATIVE)
    tl.store(x + index, values.to(tl.float32) * scale, mask=index < size)
