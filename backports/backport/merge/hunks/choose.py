"""Chooses each hunk's place, or says why there is none. A line number alone never decides."""

from __future__ import annotations

from msgspec import Struct

from backport.merge.hunks.exact import exact_sites
from backport.merge.hunks.near import near_sites
from backport.merge.hunks.scope import Scope, Scopes
from backport.merge.hunks.text import FULL_WEIGHT, MANY, ForkLines, HunkSite, Shape, Span, bare, weight
from backport.model.values import replace

# The share of a hunk's text that a place must have: anywhere, and within the one function that the hunk names.
_ALIKE = 0.5
_ALIKE_IN_FUNCTION = 0.3
# A second place counts as a rival from this share of the best one's likeness.
_RIVAL = 0.75


class Choice(Struct, frozen=True):
    """The hunk is placed if `sites` has one entry. `guess` is where to show it otherwise."""

    shape: Shape
    scope: Scope
    sites: list[HunkSite]
    guess: HunkSite | None = None

    @property
    def site(self) -> HunkSite | None:
        return self.sites[0] if len(self.sites) == 1 else None


def choose(fork: ForkLines, shapes: list[Shape]) -> list[Choice]:
    scopes = Scopes(fork, shapes)
    choices: list[Choice] = []
    shift = 0
    for shape in shapes:
        choices.append(_search(fork, shape, scopes.of(shape), shape.start + shift))
        if site := choices[-1].site:
            shift = site.end - shape.start - len(shape.old)
    return _settle_by_neighbours(fork, _settle_by_order(choices))


def _search(fork: ForkLines, shape: Shape, scope: Scope, expected: int) -> Choice:
    if not shape.old:
        return Choice(shape, scope, [])
    guess = None
    for spans in [scope.spans] if scope.binds or scope.spans == fork.everywhere else [scope.spans, fork.everywhere]:
        if sites := [
            site for site in exact_sites(fork, shape, spans) if _is_more_than_chance(shape, scope, site, expected)
        ]:
            rivals = _changed_twins(fork, shape, spans, sites[0], expected) if len(sites) == 1 else []
            rivals += [twin for twin in scope.twins if not any(map(twin.overlaps, sites + rivals))]
            return Choice(shape, scope, sorted(sites + rivals, key=lambda site: site.start))
        near = near_sites(fork, shape, spans) if shape.has_context else []
        if near and near[0].likeness >= (_ALIKE_IN_FUNCTION if scope.is_function else _ALIKE):
            sites = [site for site in near if site.likeness >= _RIVAL * near[0].likeness]
            # A heading that does not bind yields to the hunk's own text.
            elsewhere = [] if scope.binds or near[0].likeness >= _RIVAL else exact_sites(fork, shape, fork.everywhere)
            return Choice(shape, scope, elsewhere or sorted(sites, key=lambda site: site.start))
        guess = guess or next(iter(near), None)
    return Choice(shape, scope, [], guess)


def _is_more_than_chance(shape: Shape, scope: Scope, site: HunkSite, expected: int) -> bool:
    """Whether a fit counts. A few short lines do only where the hunk is expected, or in its own function."""
    if not shape.has_context and not shape.new:
        # A bare deletion leaves no trace, so the same lines in another place may be a twin in a file that has the fix.
        return site.start == expected
    worth = sum(map(weight, shape.new if site.is_present else shape.old))
    needed = FULL_WEIGHT if site.is_present and not shape.has_context and not scope.is_function else 1
    return site.start == expected or worth >= needed


def _changed_twins(fork: ForkLines, shape: Shape, spans: list[Span], site: HunkSite, expected: int) -> list[HunkSite]:
    """Returns a place nearer to the hunk's line that may be its code, edited, while a look-alike fits exactly."""
    distance = abs(site.start - expected)
    if distance < site.end - site.start or not shape.has_context:
        return []
    return [
        other
        for other in near_sites(fork, shape, spans)
        if other.likeness >= _ALIKE and not other.overlaps(site) and 2 * abs(other.start - expected) < distance
    ][:1]


def _settle_by_order(choices: list[Choice]) -> list[Choice]:
    """Rules out sites that would put the hunks out of order, which tells look-alikes apart."""
    lowest: list[int] = []
    floor = -1
    for choice in choices:
        lowest.append(floor)
        if 0 < len(choice.sites) < MANY:
            floor = next((site.start for site in choice.sites if site.start > floor), choice.sites[-1].start)
    settled: list[Choice] = []
    ceiling = float("inf")
    for choice, floor in zip(reversed(choices), reversed(lowest), strict=True):
        if 1 < len(choice.sites) < MANY:
            sites = [site for site in choice.sites if floor < site.start < ceiling]
            # A place that was second best is not made right by ruling out the best.
            if sites and max(site.likeness for site in sites) == max(site.likeness for site in choice.sites):
                choice = replace(choice, sites=sites)
        if 0 < len(choice.sites) < MANY:
            ceiling = choice.sites[-1].start
        settled.append(choice)
    return settled[::-1]


def _settle_by_neighbours(fork: ForkLines, choices: list[Choice]) -> list[Choice]:
    """Places hunks that have no context by their distance from the hunks around them."""
    above: list[int | None] = [None]
    for choice in choices:
        site, shape = choice.site, choice.shape
        grown = above[-1] if shape.old or not _is_there(fork, shape, shape.start + (above[-1] or 0)) else None
        above.append(site.end - shape.start - len(shape.old) if site else grown)
    settled: list[Choice] = []
    below: int | None = None
    for choice, shift in zip(reversed(choices), reversed(above[:-1]), strict=True):
        if not choice.site and not choice.shape.has_context:
            choice = replace(choice, sites=_sites_without_context(fork, choice, shift, below) or choice.sites)
        if choice.site:
            below = choice.site.start - choice.shape.start
        settled.append(choice)
    return settled[::-1]


def _sites_without_context(fork: ForkLines, choice: Choice, above: int | None, below: int | None) -> list[HunkSite]:
    """Returns the sites of a hunk without context. `above` and `below` are how far its neighbours have moved."""
    shape = choice.shape
    start = shape.start + (above or 0)
    growth = len(shape.new) - len(shape.old)
    if not fork.lines and not shape.start:
        return [HunkSite(0, 0, not shape.new)] if not shape.old or not shape.new else []
    is_pinned = above is not None and below is not None
    if not shape.old and (not is_pinned or below == (above or 0) + growth):
        stated = [start] if above is not None else [start, max(shape.hunk.new_start - 1, 0)]
        if there := [at for at in stated if _is_there(fork, shape, at) and (is_pinned or any(map(weight, shape.new)))]:
            return [HunkSite(there[0], there[0] + len(shape.new), True)]
    if is_pinned and below == (above or 0) + growth and growth and (not shape.new or _is_there(fork, shape, start)):
        return [HunkSite(start, start + len(shape.new), True)]
    if shape.old:
        return [site for site in choice.sites if site.start == start and is_pinned and above == below]
    follows_heading = (
        0 < start <= len(fork.lines) and fork.bare[start - 1].rstrip() == shape.hunk.heading.encode() != b""
    )
    if start <= len(fork.lines) and ((is_pinned and above == below) or follows_heading):
        return [] if fork.find_run(shape.new, choice.scope.spans) and not is_pinned else [HunkSite(start, start)]
    return []


def _is_there(fork: ForkLines, shape: Shape, start: int) -> bool:
    return start >= 0 and fork.bare[start : start + len(shape.new)] == [bare(line) for line in shape.new]
