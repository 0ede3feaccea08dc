"""The FP8 codecs on known values, and the eight cases of vllm.cpp's FP8 KV cache suite, for both backends."""

from importlib import import_module

import pytest
import torch

from backport_kernels.cache_dtype import is_quantized, parse_cache_dtype
from backport_kernels.sample import uniform
from support.kernels import DEVICE, both_backends, ints

E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2
# The bits of the mantissa, the bias, and the largest finite code.
FORMATS = {"fp8_e4m3": (3, 7, 0x7E), "fp8_e5m2": (2, 15, 0x7B)}
both_formats = pytest.mark.parametrize("name", FORMATS)


def module(package, backend):
    return import_module(f"backport_kernels.{package}.{backend}")


def data(seed, *shape):
    return uniform(seed, *shape).to(DEVICE)


def ladder(name):
    """The value of each finite code from 0 up, by the format's definition."""
    bits, bias, largest = FORMATS[name]
    fields = (divmod(code, 2**bits) for code in range(largest + 1))
    return torch.tensor([(m / 2**bits + (e > 0)) * 2.0 ** (max(e, 1) - bias) for e, m in fields], device=DEVICE)


def codes_of(backend, values, name):
    return module("fp8", backend).encode(values, name).view(torch.uint8).tolist()


@both_backends
@both_formats
def test_all_256_codes(backend, name):
    values = ladder(name)
    codes = torch.arange(256, device=DEVICE).to(torch.uint8).view(parse_cache_dtype(name, torch.float32))
    decoded = module("fp8", backend).decode(codes).view(2, 128)
    special = [torch.nan] if name == "fp8_e4m3" else [torch.inf, *[torch.nan] * 3]
    expected = torch.cat([values, torch.tensor(special, device=DEVICE)])
    torch.testing.assert_close(decoded, torch.stack([expected, -expected]), rtol=0, atol=0, equal_nan=True)
    assert codes_of(backend, values, name) == list(range(len(values)))
    assert codes_of(backend, -values, name) == list(range(128, 128 + len(values)))


@both_backends
@both_formats
def test_ties_go_to_even_and_their_neighbours_to_the_nearest(backend, name):
    low, high = ladder(name)[:-1], ladder(name)[1:]
    ties, below = (low + high) / 2, range(len(low))
    assert codes_of(backend, ties, name) == [code + code % 2 for code in below]
    assert codes_of(backend, ties.nextafter(low), name) == list(below)
    assert codes_of(backend, ties.nextafter(high), name) == [code + 1 for code in below]


@both_backends
@both_formats
def test_overflow_saturates_and_nan_stays(backend, name):
    largest = FORMATS[name][2]
    values = torch.tensor([61440, 1e30, torch.inf, -torch.inf, torch.nan], device=DEVICE)
    assert codes_of(backend, values, name) == [largest, largest, largest, 128 + largest, 0x7F]


def caches(blocks, heads=1, fills=(0, 0), dtype=E4M3):
    return [torch.full((blocks, 4, heads, 16), fill, dtype=torch.uint8, device=DEVICE).view(dtype) for fill in fills]


def store(backend, key, value, into, slots, name="fp8", scales=None):
    scales = scales or [float(rows.abs().max()) / 448 for rows in (key, value)]
    module("kv_store", backend).store_fp8(key, value, *into, ints(slots), name, *scales)
    return scales


def read(backend, cache, slots, scale):
    return module("fp8", backend).decode(cache, scale).flatten(0, 1)[slots]


def in_band(got, source, scale):
    return bool(((got - source).abs() <= 0.001 + scale / 16 + 0.1 * source.abs()).all())


def attend(backend, pair, name, **scales):
    batch = (ints([[0, 1]]), ints([0, 1]), ints([6]))
    attention = module("paged_attention", backend).paged_attention
    return attention(data(13, 1, 2, 16), *pair, *batch, name, sm_scale=0.25, **scales)


@both_backends
def test_1_round_trip(backend):
    rows, pair, slots = [data(11, 5, 1, 16), data(22, 5, 1, 16)], caches(2), [0, 5, 2, 7, 1]
    scales = store(backend, *rows, pair, slots)
    assert scales[0] == pytest.approx(0.00441799825)
    assert bytes(pair[0].view(torch.uint8).flatten()[:8].tolist()).hex() == "f7f5f0fc747afc74"
    for cache, source, scale in zip(pair, rows, scales, strict=True):
        assert in_band(read(backend, cache, slots, scale), source, scale)


@both_backends
@pytest.mark.parametrize("slots", [[0, -1, 3], [0, -1, 2]])
def test_2_padding_is_skipped(backend, slots):
    pair = caches(1, fills=(0xAB, 0xCD))
    rows = (torch.full((3, 1, 16), value, device=DEVICE) for value in (1.5, 2.5))
    store(backend, *rows, pair, slots, scales=(0.01, 0.01))
    for cache, written, fill in zip(pair, (0x71, 0x78), (0xAB, 0xCD), strict=True):
        assert cache.view(torch.uint8)[0, :, 0].tolist() == [[written if s in slots else fill] * 16 for s in range(4)]


@both_backends
def test_3_aggregate_error(backend):
    rows, pair, slots = [data(101, 9, 2, 16), data(202, 9, 2, 16)], caches(3, 2), [0, 5, 2, 11, 7, 1, 8, 3, 10]
    for cache, source, scale in zip(pair, rows, store(backend, *rows, pair, slots), strict=True):
        got = read(backend, cache, slots, scale)
        assert in_band(got, source, scale)
        assert (got - source).square().sum() / source.square().sum() < 0.001


@both_backends
def test_4_attention_matches_a_bfloat16_cache_and_not_with_a_wrong_scale(backend):
    rows, pair = [data(7, 6, 1, 16), data(9, 6, 1, 16)], caches(2)
    k_scale, v_scale = store(backend, *rows, pair, list(range(6)))
    wide = [torch.cat([source, source[:2]]).view(2, 4, 1, 16).bfloat16() for source in rows]
    got, wanted = attend(backend, pair, "fp8", k_scale=k_scale, v_scale=v_scale), attend(backend, wide, "bfloat16")
    assert ((got - wanted).abs() < 0.05 * (1 + got.abs().maximum(wanted.abs()))).all()
    doubled = attend(backend, pair, "fp8", k_scale=k_scale, v_scale=2 * v_scale)
    assert (doubled - wanted).abs().max() > 1


@both_backends
@pytest.mark.parametrize("dtype", [torch.uint8, E4M3], ids=str)
def test_5_attention_refuses_bytes_as_auto(backend, dtype):
    with pytest.raises(ValueError, match="the cache dtype 'auto' means"):
        attend(backend, caches(2, dtype=dtype), "auto")


@both_backends
def test_6_store_refusals(backend):
    rows, pair = [data(1, 1, 1, 16)] * 2, caches(1)
    for into, name, k_scale, complaint in (
        (pair, "fp8", 0, "k_scale must be"),
        ([pair[0].float(), pair[1]], "fp8", 0.01, "key_cache holds torch.float32"),
        (pair, "auto", 0.01, "not an FP8 format"),
    ):
        with pytest.raises(ValueError, match=complaint):
            store(backend, *rows, into, [0], name, (k_scale, 0.01))
    assert not pair[1].view(torch.uint8).any()
    store(backend, *rows, pair, [0], scales=(0.01, 0.01))
    assert in_band(read(backend, pair[1], [0], 0.01), rows[1], 0.01)


@both_backends
def test_7_e5m2_is_real_and_a_cache_is_used_only_as_its_own_kind(backend):
    rows, pair = [torch.full((6, 1, 16), 1.5, device=DEVICE)] * 2, caches(2, dtype=E5M2)
    store(backend, *rows, pair, list(range(6)), "fp8_e5m2", (1, 1))
    assert pair[0].view(torch.uint8)[0].unique().tolist() == [0x3E]
    torch.testing.assert_close(attend(backend, pair, "fp8_e5m2"), torch.full((1, 2, 16), 1.5, device=DEVICE))
    for wrong, name in ((pair, "fp8_e4m3"), (caches(2), "fp8_e5m2")):
        with pytest.raises(ValueError, match="key_cache holds"):
            store(backend, *rows, wrong, [0], name)
        with pytest.raises(ValueError, match="key_cache holds"):
            attend(backend, wrong, name)


def test_8_parsing():
    names = {"auto": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}
    quantized = {"fp8": E4M3, "fp8_e4m3": E4M3, "fp8_e5m2": E5M2, "int8_per_token_head": torch.int8}
    for name, dtype in (names | quantized).items():
        assert (parse_cache_dtype(name, torch.float32), is_quantized(name)) == (dtype, name in quantized)
    for name in ("nvfp4", "fp8_ds_mla"):
        with pytest.raises(ValueError, match="not supported"):
            parse_cache_dtype(name, torch.float32)
