"""Seeded arguments for every kernel, at sizes that miss tile boundaries, with poison wherever nothing should be read.

Each generator takes a `Draw`. Shapes and constants come from its `shape` and contents from its `data`, so that one
captured graph can be replayed on other contents.
"""

import random
from itertools import accumulate

import torch

from backport_kernels.delta_rule.inputs import Gates
from backport_kernels.gdn_split.inputs import Rule
from backport_kernels.qsa.inputs import Layout, Metadata
from backport_kernels.track import reference as track
from backport_kernels.track.inputs import Request, Rows, live_rows, static_rows

FLOATS = [torch.float32, torch.float16, torch.bfloat16]
FP8 = {"fp8_e4m3": torch.float8_e4m3fn, "fp8_e5m2": torch.float8_e5m2}


class Draw:
    def __init__(self, seed, contents=0):
        self.seed = seed
        self.shape = random.Random(seed)
        self.data = random.Random(f"{seed} {contents}")
        self.generator = torch.Generator().manual_seed(self.data.getrandbits(32))
        self.index = self.shape.choice([torch.int32, torch.int64])

    def turn(self, *options):
        """Each option in turn, so that few seeds cover them all."""
        return options[self.seed % len(options)]

    def normal(self, *shape, dtype=torch.float32):
        return torch.randn(shape, generator=self.generator).to(dtype)

    def ints(self, values):
        return torch.tensor(list(values), dtype=self.index)

    def flags(self, count):
        return torch.tensor([self.data.random() < 0.5 for _ in range(count)])

    def starts(self, requests, tokens):
        """Running sums of lengths, some of them 0, that add up to `tokens` or a little less."""
        end = max(tokens - self.data.choice([0, 0, 2]), 0)
        return self.ints([0, *sorted(self.data.randint(0, end) for _ in range(requests - 1)), end])

    def state_slots(self, requests, padding):
        """Distinct slots of a pool of `requests + 2`, some replaced by padding, as a column of a block table."""
        slots = self.data.sample(range(padding + 1, requests + 2), requests)
        return self.ints([[padding if self.data.random() < 0.2 else slot, 1] for slot in slots])[:, 0]


def poison(*shape, dtype):
    filled = torch.full(shape, -7 if dtype != torch.bool else 1)
    return (filled * (torch.nan if dtype.is_floating_point else 1)).to(dtype)


def build_metadata(draw):
    requests, tokens = draw.shape.choice([(1, 1), (1, 37), (3, 0), (5, 33), (17, 130), (64, 65), (300, 90)])
    size, ratio = draw.shape.choice([1, 3, 4, 64]), draw.shape.choice([2, 3, 4])
    layout = draw.turn(
        Layout(size, ratio),
        Layout(size),
        Layout(size, circular_buffer_size=draw.shape.choice([1, 4, 5])),
        Layout(size, map_plain_slot=True),
        Layout(size, ratio, ignore_common_slot_mask=True),
        Layout(size, ratio, circular_buffer_size=4, first_circular_block=1),
    )
    columns, capacity = draw.shape.choice([0, 2, 9, 9]), draw.shape.choice([0, 3, tokens + requests])
    starts = draw.starts(requests, tokens + draw.data.choice([0, 3]))
    lengths = draw.ints(draw.data.choice([0, new, new + draw.data.randrange(20)]) for new in starts.diff().tolist())
    blocks = draw.ints(draw.data.choice([-1, 0, 5, 77, 2**30]) for _ in range(requests * columns))
    common = torch.tensor([draw.data.choice([-1, 9, 2**40 + token]) for token in range(tokens)], dtype=torch.int64)
    dtypes = (torch.int32, torch.int64, torch.int32, torch.int64)
    out = Metadata(*(poison(tokens + 2, dtype=dtype) for dtype in dtypes), poison(capacity + 1, 2, dtype=torch.int32))
    table = blocks.reshape(columns, requests).T
    return (starts, lengths, table, common, tokens, layout), {"work_capacity": capacity, "out": out}


def split_batch(draw):
    requests = draw.shape.choice([1, 2, 7, 33, 300])
    decodes = draw.data.randint(0, requests)
    new = [draw.data.choice([0, 1, 1, 1] if row < decodes else [0, 1, 1, 5]) for row in range(requests)]
    lengths = draw.ints(count + draw.data.choice([0, 8]) for count in new)
    prefilling = draw.flags(requests) & (torch.arange(requests) >= decodes) if draw.shape.random() < 0.8 else None
    padding = draw.turn(0, -1)
    arguments = (draw.ints([0, *accumulate(new)]), lengths, draw.state_slots(requests, padding), prefilling)
    return (*arguments, 5 * requests), {"padding": padding, "rule": draw.turn(*Rule)}


def _conv(draw, requests, tokens):
    channels, width = draw.shape.choice([1, 7, 48, 530]), draw.shape.choice([2, 3, 4, 4, 6])
    dtype, padding = draw.turn(*FLOATS), draw.turn(0, -1)
    states = draw.normal(requests + 2, channels, width - 1, dtype=draw.shape.choice([dtype, torch.float32]))
    if draw.shape.random() < 0.5:
        states = states.mT.contiguous().mT
    bias = draw.normal(channels, dtype=dtype) if draw.shape.random() < 0.7 else None
    layer = (draw.normal(tokens, channels, dtype=dtype), draw.normal(channels, width, dtype=dtype), bias, states)
    options = {"padding": padding, "silu": draw.shape.random() < 0.7, "out": poison(tokens, channels, dtype=dtype)}
    return layer, draw.state_slots(requests, padding), options


def _fresh(draw, states, slots, padding):
    """Flags for `has_initial_state`, or None. The slots that start afresh are poisoned."""
    if draw.shape.random() < 0.2:
        return None
    resumed = draw.flags(len(slots))
    states[slots[~resumed & (slots > padding)]] = torch.nan
    return resumed


def prefill(draw):
    requests, tokens = draw.shape.choice([(1, 1), (1, 35), (3, 50), (6, 9)])
    layer, slots, options = _conv(draw, requests, tokens)
    return (*layer, draw.starts(requests, tokens), slots, _fresh(draw, layer[3], slots, options["padding"])), options


def update(draw):
    requests = draw.shape.choice([1, 3, 7])
    layer, slots, options = _conv(draw, requests, requests)
    return (*layer, slots), options


def gated_delta_rule(draw):
    requests, tokens = draw.shape.choice([(1, 1), (1, 7), (3, 3), (4, 9)])
    heads, value_heads = draw.shape.choice([(1, 1), (1, 3), (2, 4)])
    key, value = draw.shape.choice([(16, 16), (5, 3), (24, 35), (128, 17)])
    dtype, padding = draw.turn(*FLOATS), draw.turn(0, -1)
    q, k = (draw.normal(tokens, heads, key, dtype=dtype) for _ in range(2))
    v = draw.normal(tokens, value_heads, value, dtype=dtype)
    a, b = (draw.normal(tokens, value_heads, dtype=dtype) * spread for spread in (draw.data.choice([1, 60]), 1))
    gates = Gates(a, b, draw.normal(value_heads) - 2, draw.normal(value_heads, dtype=dtype))
    states = draw.normal(requests + 2, value_heads, value, key, dtype=draw.shape.choice([dtype, torch.float32]))
    slots = draw.state_slots(requests, padding)
    batch = (draw.starts(requests, tokens), slots, _fresh(draw, states, slots, padding))
    return (q, k, v, gates, states, *batch), {"padding": padding, "out": poison(*v.shape, dtype=dtype)}


def _live(draw, count, chunk):
    spans = [(draw.data.randrange(3) * chunk, draw.data.randint(1, 3 * chunk)) for _ in range(count)]
    return live_rows([Request(row + 1, *span, 2**33 + row) for row, span in enumerate(spans)], chunk)


def load_batch(draw):
    capacity = draw.shape.choice([1, 4, 131])
    static = Rows(*(poison(capacity, dtype=field.dtype) for field in static_rows(1)))
    return (static, _live(draw, draw.shape.randint(1, capacity), 8)), {"zero_track_rows": draw.turn(True, False)}


def window_positions(draw):
    capacity, chunk = draw.shape.choice([1, 4, 131]), draw.shape.choice([1, 5, 64])
    static = _live(draw, capacity, chunk)
    track.load_batch(static, _live(draw, draw.data.randint(1, capacity), chunk), zero_track_rows=False)
    return (static, chunk, draw.shape.choice([1, 3, 4])), {}


def _pool(draw):
    rows, history, channels = draw.shape.choice([1, 5]), draw.shape.choice([1, 3]), draw.shape.choice([1, 9, 1030])
    return rows, draw.normal(2 * rows + 1, history, channels, dtype=draw.turn(*FLOATS))


def scatter(draw):
    rows, pool = _pool(draw)
    x = draw.normal(11, pool.shape[2], dtype=pool.dtype)
    positions = draw.ints(draw.data.randrange(len(x)) for _ in range(rows * pool.shape[1])).reshape(-1, rows).T
    return (pool, x, positions, draw.flags(rows), draw.ints(draw.data.sample(range(len(pool)), rows))), {}


def restore(draw):
    rows, pool = _pool(draw)
    order = draw.data.sample(range(len(pool)), len(pool))
    return (pool, draw.ints(draw.data.choice([-1, *order[rows:]]) for _ in range(rows)), draw.ints(order[:rows])), {}


def encode(draw):
    shape = draw.shape.choice([(), (0,), (3, 5), (1025,)])
    x = (draw.normal(*shape) * (6 * draw.normal(*shape)).exp2()).to(draw.turn(*FLOATS))
    return (x, draw.turn(*FP8), draw.shape.choice([1, 0.37, 0.003])), {}


def decode(draw):
    codes = torch.randint(256, draw.shape.choice([(0,), (3, 5), (1025,)]), generator=draw.generator, dtype=torch.uint8)
    return (codes.view(draw.turn(*FP8.values())), draw.shape.choice([1, 0.37])), {}


def _store(draw, dtype):
    tokens, block = draw.shape.choice([0, 1, 5, 37]), draw.shape.choice([1, 3, 16])
    shape = (tokens // block + 2, block, draw.shape.choice([1, 3, 8]), draw.shape.choice([1, 16, 21, 128]))
    rows = [draw.normal(tokens + 1, *shape[2:], dtype=draw.turn(*FLOATS)) * 3 for _ in range(2)]
    rows[1][0] = 0
    # The last slot stays unused, so that a -1 which wraps round is seen.
    slots = draw.data.sample(range(shape[0] * block - 1), tokens)
    caches = [poison(*shape, dtype=torch.int8).view(dtype) for _ in range(2)]
    return (*rows, *caches), draw.ints(-1 if draw.data.random() < 0.2 else slot for slot in slots)


def store_fp8(draw):
    name = draw.turn(*FP8)
    tensors, slots = _store(draw, FP8[name])
    return (*tensors, slots, name, draw.shape.choice([1, 0.011]), draw.shape.choice([0.3, 0.0001])), {}


def store_int8(draw):
    tensors, slots = _store(draw, torch.int8)
    return (*tensors, *(poison(*tensors[2].shape[:3], dtype=torch.float32) for _ in range(2)), slots), {}


def paged_attention(draw):
    requests, tokens = draw.shape.choice([(1, 1), (3, 3), (4, 2), (1, 21), (3, 40)])
    heads, kv_heads = draw.shape.choice([(1, 1), (6, 2), (8, 2), (20, 1)])
    size, block = draw.shape.choice([5, 16, 40, 128]), draw.shape.choice([3, 16])
    columns = draw.shape.choice([50, 300]) // block
    dtype, name = draw.turn(*FLOATS), draw.turn("fp8_e4m3", "fp8_e5m2", "auto", "fp8_e4m3", "bfloat16")
    storage = {**FP8, "auto": dtype, "bfloat16": torch.bfloat16}[name]
    starts = draw.starts(requests, tokens)
    lengths = [draw.data.randint(new, columns * block) * (draw.data.random() < 0.9) for new in starts.diff().tolist()]
    table = draw.ints(draw.data.sample(range(requests * columns), requests * columns)).reshape(requests, columns)
    caches = draw.normal(2, requests * columns, block, kv_heads, size)
    for row, length in zip(table, lengths, strict=True):
        unused = torch.arange(length, columns * block)
        caches[:, row[unused // block], unused % block] = torch.nan
        row[-(-length // block) :] = -1
    q = draw.normal(tokens, heads, size, dtype=dtype)
    options = {"sm_scale": size**-0.5, "out": poison(*q.shape, dtype=dtype)}
    if name in FP8:
        options |= {"k_scale": 1.7, "v_scale": 0.6}
    return (q, *(cache.to(storage) for cache in caches), table, starts, draw.ints(lengths), name), options


# Each function of the kernels' interface, with its package.
OPERATIONS = {
    build_metadata: "qsa",
    split_batch: "gdn_split",
    prefill: "causal_conv",
    update: "causal_conv",
    gated_delta_rule: "delta_rule",
    load_batch: "track",
    window_positions: "track",
    scatter: "track",
    restore: "track",
    encode: "fp8",
    decode: "fp8",
    store_fp8: "kv_store",
    store_int8: "kv_store",
    paged_attention: "paged_attention",
}
