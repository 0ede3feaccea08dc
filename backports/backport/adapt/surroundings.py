"""Sets hunks into the fork's file, so that rules can see which function, call or docstring their lines are in."""

from __future__ import annotations

from collections.abc import Sequence

from backport.adapt.code import Code
from backport.adapt.rules import Rewriter
from backport.adapt.versions import FileVersions
from backport.merge.hunks.choose import choose
from backport.merge.hunks.text import ForkLines, HunkSite, bare, shape_of
from backport.model.change import Hunk
from backport.model.values import replace
from backport.syntax.lines import line_ending, split_lines
from backport.syntax.sequences import diff


def set_into_fork(
    path: str, hunks: Sequence[Hunk], data: bytes, rules: Sequence[Rewriter]
) -> tuple[FileVersions, list[Hunk]]:
    """The fork's file with the hunks' old sides and with their new ones, and the hunks that have no place in it."""
    fork = ForkLines(path, data)
    plain, drafted = (
        choose(fork, list(map(shape_of, each))) for each in (hunks, [_roughly_adapted(path, h, rules) for h in hunks])
    )
    sites = [draft.site or choice.site for choice, draft in zip(plain, drafted, strict=True)]
    placed = sorted(((site, hunk) for site, hunk in zip(sites, hunks, strict=True) if site), key=lambda p: p[0].start)
    unplaced = [hunk for site, hunk in zip(sites, hunks, strict=True) if site is None]

    ending = line_ending(data)
    images: tuple[list[bytes], list[bytes]] = [], []
    done = 0
    for site, hunk in placed:
        start, end = _edges_of(fork, site, hunk)
        for image, side in zip(images, (hunk.old, hunk.new), strict=True):
            image += fork.lines[done:start] + [bare(line) + ending if line.endswith(b"\n") else line for line in side]
        done = max(done, end)
    old, new = (b"".join(image + fork.lines[done:]) for image in images)
    return FileVersions(path, old, new, data, frozenset(line.strip() for hunk in hunks for line in hunk.old)), unplaced


def _edges_of(fork: ForkLines, site: HunkSite, hunk: Hunk) -> tuple[int, int]:
    """The lines that a hunk replaces. A near site's edges are estimates, which its first and last line can correct."""
    start, end = site.start, site.end
    if not site.is_exact and hunk.old:
        firsts = fork.find(hunk.old[0], [(max(start - 2, 0), start + 3)])
        lasts = fork.find(hunk.old[-1], [(max(end - 3, start), end + 2)])
        start = min(firsts, key=lambda at: abs(at - site.start), default=start)
        end = min(lasts, key=lambda at: abs(at + 1 - site.end), default=end - 1) + 1
    return start, end


def _roughly_adapted(path: str, hunk: Hunk, rules: Sequence[Rewriter]) -> Hunk:
    """The hunk rewritten without its surroundings, which is good enough to find its place by."""
    sides = [b"".join(hunk.old), b"".join(hunk.new)]
    for rule in rules:
        sides = [rule.rewrite(Code(path, side)).applied_to(side) for side in sides]
    old, new = map(split_lines, sides)
    if old == new or (old, new) == (hunk.old, hunk.new):
        return hunk
    lines: list[tuple[str, bytes]] = []
    done = 0
    for edit in diff(old, new):
        lines += [(" ", line) for line in old[done : edit.start]] + [("-", line) for line in old[edit.start : edit.end]]
        lines += [("+", line) for line in new[edit.new_start : edit.new_end]]
        done = edit.end
    return replace(hunk, lines=(*lines, *((" ", line) for line in old[done:])))
