"""Where the fork has something like a hunk, after changing some of its lines."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from msgspec import Struct

from backport.merge.hunks.text import ForkLines, HunkSite, Shape, Span, weight

# What it costs to cross a line that the fork put in between, in the units of `weight`.
_GAP_COST = 0.4
_LOOK_BACK = 48
# A line that stands in more places than this says nothing about any of them.
_COMMON = 40


class _Chain(Struct, frozen=True):
    """Shared lines in order, each as its index in the hunk's side and its position in the fork."""

    score: float
    matched: int
    first: tuple[int, int]
    last: tuple[int, int]


def near_sites(fork: ForkLines, shape: Shape, spans: Sequence[Span]) -> list[HunkSite]:
    """Separate places, the most alike first. Each is as wide as the whole hunk would be there."""
    found = _sites_like(fork, shape.old, spans) + _sites_like(fork, shape.new, spans)
    at_top, at_end = (old or new for old, new in zip(shape.edges("-"), shape.edges("+"), strict=True))
    cores: list[HunkSite] = []
    sites: list[HunkSite] = []
    for core, site in sorted(found, key=lambda pair: -pair[1].likeness):
        same = next((index for index, other in enumerate(cores) if other.overlaps(core)), None)
        if same is None:
            cores.append(core)
            sites.append(site)
        else:
            # The other side's lines belong to the same place: part of the change may be there.
            best = sites[same]
            sites[same] = HunkSite(min(best.start, core.start), max(best.end, core.end), False, False, best.likeness)
    return [
        HunkSite(0 if at_top else site.start, len(fork.lines) if at_end else site.end, False, False, site.likeness)
        for site in sites
    ]


def _sites_like(fork: ForkLines, lines: list[bytes], spans: Sequence[Span]) -> list[tuple[HunkSite, HunkSite]]:
    """For each chain, the lines that it covers and those that the whole side would."""
    total = sum(map(weight, lines))
    taken: list[tuple[HunkSite, HunkSite]] = []
    for chain in sorted(_chains(fork, lines, spans), key=lambda chain: -chain.score):
        core = HunkSite(chain.first[1], chain.last[1] + 1)
        if not any(core.overlaps(other) for other, _ in taken):
            start = max(core.start - chain.first[0], 0)
            end = min(core.end + len(lines) - chain.last[0] - 1, len(fork.lines))
            taken.append((core, HunkSite(start, end, False, False, chain.matched / total)))
            if len(taken) == _COMMON:
                break
    return taken


def _chains(fork: ForkLines, lines: list[bytes], spans: Sequence[Span]) -> list[_Chain]:
    """The best chain that ends in each shared line."""
    pairs = []
    for index, line in enumerate(lines):
        if worth := weight(line):
            reach = [(start, end + index) for start, end in spans]
            positions = set(itertools.islice(fork.find(line, reach), _COMMON + 1))
            pairs += [(position, -index, worth) for position in positions] if len(positions) <= _COMMON else []
    chains: list[_Chain] = []
    for position, negated, worth in sorted(pairs):
        here = -negated, position
        best = _Chain(worth, worth, here, here)
        for earlier in chains[-_LOOK_BACK:]:
            steps, fork_steps = here[0] - earlier.last[0], position - earlier.last[1]
            if steps > 0 and fork_steps > 0:
                score = earlier.score + worth - _GAP_COST * max(fork_steps - steps, 0)
                if score > best.score:
                    best = _Chain(score, earlier.matched + worth, earlier.first, here)
        chains.append(best)
    return chains
