"""Decides whether the code that a fix repairs was written after the fork left.

A wrong yes hides a live bug, so every test here answers no when it cannot tell.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from msgspec import Struct

from backport.adapt.paths import fork_path
from backport.history.births import DISTINCTIVE, Birth, births_of, code_keys, code_lines, resembles
from backport.history.edits import Block, Commit, Edit, is_code, squeeze
from backport.history.ledger import Ledger
from backport.history.lineage import Contents, Stretch, sides
from backport.history.words import names_in
from backport.merge.moves import suffixes_like
from backport.model.roles import is_product
from backport.plan.model import Plan

_DEFINITION = re.compile(rb"(\s*)(?:async\s+)?((?:def|class|struct)\s+(\w+))|()((\w+)\s*(?::[^=]+)?=\s)")
_GRAFT = re.compile(rb"^\s*(?!self\b)\w+(?:\.\w+)+\s*=\s*(\w+)\s*$", re.MULTILINE)
_CONDITION = re.compile(rb"\b(?:if|ifdef|ifndef|elif|and)\b|&&")
_ALTERNATIVE = re.compile(rb"\bor\b|\|\|")
_FEWEST_NAMES = 3
_MOST_FILES = 200
_LANDMARKS = 3


class _Site(Struct, frozen=True):
    """A place that the fix repairs, by the lines that are at fault there."""

    path: str
    lines: tuple[bytes, ...]


def introducers(
    plan: Plan, edits: Sequence[Edit], ledger: Ledger, stretch: Stretch, commit: str | None
) -> list[Commit]:
    """The commits that wrote the faulty code, oldest first, if the fork never had any of it. Otherwise none."""
    sites = _sites(edits)
    if not sites or widens_a_condition(edits) or any(_is_in_file(site, plan) for site in sites):
        return []
    births = births_of([(site.path, line) for site in sites for line in site.lines], ledger, commit)
    if not births:
        return []
    commits = sorted({birth.edit.commit for birth in births}, key=lambda found: -ledger.age[found.id])
    for writer in commits:
        if not _is_original([birth for birth in births if birth.edit.commit == writer], ledger.whole(writer.id)):
            return []
    if _has_traces(sites, births, plan) or any(_is_reworded_elsewhere(site, plan) for site in sites):
        return []
    return commits if plan.tree.was_searched_in_full() and left_before(commits[0], plan, ledger, stretch) else []


def undone(plan: Plan, edits: Sequence[Edit], ledger: Ledger, stretch: Stretch, commit: str | None) -> list[Commit]:
    """For a fix that seems present: the later commits which it only undoes, if the fork's files never saw them."""
    edits = [edit for edit in edits if is_product(edit.path)]
    if len(stretch.fork_points) != 1 or not all(edit.old_path for edit in edits):
        return []
    names = [f"{stretch.fork_points[0]}:{edit.old_path}" for edit in edits if "\n" not in edit.path]
    blobs = ledger.reader.lines("cat-file", "--batch-check=%(objectname)", stdin=names)
    contents = Contents(plan.tree, plan.adapter)
    if len(blobs) != len(edits) or not all(
        contents.has(edit.path, blob) for edit, blob in zip(edits, blobs, strict=True)
    ):
        return []
    found: list[Commit] = []
    for edit in edits:
        earlier = list(ledger.before(edit.path, commit))
        for line, count in edit.balance.items():
            opposite = next((other for other in earlier if other.balance[line] * count < 0), None)
            if count and opposite is None:
                return []
            found += [opposite.commit] if opposite else []
    return sorted(set(found), key=lambda other: -ledger.age[other.id])


def _sites(edits: Sequence[Edit]) -> list[_Site]:
    """Empty if some part of the fix cannot be tied to a line. Imports and new helpers serve the other parts."""
    edits = [edit for edit in edits if is_product(edit.path)]
    added = b"\n".join(line for edit in edits for block in edit.blocks for line in block.added)
    # A function that the fix writes and grafts onto another object repairs that object, wherever the graft is placed.
    if any(re.search(rb"\bdef\s+%b\b" % name, added) for name in _GRAFT.findall(added)):
        return []
    sites = []
    for edit in edits:
        if edit.old_path is None:
            if not _is_used(edit.path.rpartition("/")[2].partition(".")[0].encode(), added, 1):
                return []
            continue
        if not edit.blocks:
            return []
        for block in edit.blocks:
            removed, inserted = code_lines(block.removed), code_lines(block.added)
            if removed or (inserted and not _is_helper(inserted, added)):
                sites.append(_Site(edit.old_path, tuple(removed or _anchors(block, inserted[0]))))
    return sites if all(site.lines for site in sites) else []


def widens_a_condition(edits: Sequence[Edit]) -> bool:
    """Whether the fix makes code run in more cases than before: it drops a condition, or adds an alternative to one.

    That code is then the remedy, and the condition only confined it. A fork that has neither has the bug.
    """
    for block in (block for edit in edits if is_product(edit.path) for block in edit.blocks):
        removed, added = (b"\n".join(code_lines(lines)) for lines in (block.removed, block.added))
        dropped = len(_CONDITION.findall(removed)) - len(_CONDITION.findall(added))
        if dropped > 0 or (removed and len(_ALTERNATIVE.findall(added)) > len(_ALTERNATIVE.findall(removed))):
            return True
        if not dropped and re.search(rb"\bif\b.*\bin\b", added) and removed and names_in(removed) < names_in(added):
            return True
    return False


def _is_reworded_elsewhere(site: _Site, plan: Plan) -> bool:
    """Whether a line of the fork's own, in any file, uses all the names that the faulty line uses."""
    names = names_in(_probes(site)[0])
    if len(names) < _FEWEST_NAMES:
        return False
    rarest = max(sorted(names), key=len)
    paths = [path for path in plan.tree.search([rarest.decode()], _suffixes(site)) if is_product(path)]
    if len(paths) > _MOST_FILES:
        return True
    upstream = plan.fix.changes[-1].tree
    for path in paths:
        file = plan.tree.read(path)
        lines = [line for line in file.data.split(b"\n") if rarest in line] if file else []
        if alike := [line for line in code_lines(lines) if names <= names_in(line)]:
            theirs = upstream.read(path) if upstream else None
            if not all(theirs and line.strip() in theirs.data for line in alike):
                return True
    return False


def _suffixes(site: _Site) -> tuple[str, ...]:
    return suffixes_like(site.path) or (posixpath.splitext(site.path)[1],)


def _is_helper(lines: Sequence[bytes], added: bytes) -> bool:
    """Whether the lines are only definitions that the rest of the fix uses."""
    outermost = [line for line in lines if _depth(line) <= _depth(lines[0]) and line.lstrip()[:1] not in b"@)"]
    found = [_DEFINITION.match(line) for line in outermost]
    return bool(found) and all(match and _is_used(match[3] or match[6], added, 2) for match in found)


def _is_used(name: bytes, text: bytes, times: int) -> bool:
    return len(re.findall(rb"\b%b\b" % re.escape(name), text)) >= times


def _anchors(block: Block, first: bytes) -> list[bytes]:
    """The code on either side of an insertion. What follows the end of a body belongs to something else."""
    above = [line for line in block.above if is_code(line)][-1:]
    below = [line for line in block.below if is_code(line)][:1]
    return above and above + [line for line in below if _depth(line) >= _depth(first)]


def _depth(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def _probes(site: _Site) -> list[bytes]:
    """Longest first. Short lines such as `return x` are everywhere, and count only where there is nothing else."""
    lines = sorted(site.lines, key=lambda line: -len(squeeze(line)))
    return [lines[0], *(line for line in lines[1:] if len(squeeze(line)) >= DISTINCTIVE)]


def _is_in_file(site: _Site, plan: Plan) -> bool:
    """Whether the fork's file has a faulty line, or a line of its own that looks like one."""
    file = plan.tree.read(fork_path(site.path, plan.adapter))
    if file is None:
        return False
    images = (other.old or b"" for change in plan.fix.changes for other in change.files if other.old_path == site.path)
    own = set(code_keys(file.data.split(b"\n"))) - set(code_keys(next(images, b"").split(b"\n")))
    code = squeeze(file.data)
    return any(line in code or resembles(line, own) for line in map(squeeze, _probes(site)))


def _is_original(births: Sequence[Birth], edits: Sequence[Edit]) -> bool:
    """Whether a commit wrote new code. One that moves or rewrites code may only pass an older fault along."""
    blocks = [block for edit in edits if is_product(edit.path) for block in edit.blocks]
    removed = [line for block in blocks for line in code_keys(block.removed)]
    added = sum(len(code_lines(block.added)) for block in blocks)
    dropped = sum(max(len(code_lines(block.removed)) - len(code_lines(block.added)), 0) for block in blocks)
    if not added or dropped > added / 5:
        return False
    gone = set(removed)
    for block in {birth.block for birth in births}:
        lines = [line for line in code_keys(block.added) if len(line) >= DISTINCTIVE]
        if sum(line in gone for line in lines) > len(lines) / 5:
            return False
    return not any(resembles(squeeze(birth.line), gone) for birth in births)


def _has_traces(sites: Sequence[_Site], births: Sequence[Birth], plan: Plan) -> bool:
    """Whether the fork has the code after all: picked, squashed, moved to another file or put in its own words."""
    words = {_probes(site)[0].strip() for site in sites}
    faults = set(map(_unwrapped, words))
    landmarks: set[bytes] = set()
    for edit, block in {(birth.edit, birth.block) for birth in births}:
        file = plan.tree.read(fork_path(edit.path, plan.adapter))
        code = squeeze(file.data) if file else b""
        lines = [line for line in code_keys(block.added) if len(line) >= DISTINCTIVE]
        if sum(line in code for line in lines) > len(lines) / 2:
            return True
        filled = sorted((line.strip() for line in code_lines(block.added)), key=len)
        landmarks.update(line for line in filled[-_LANDMARKS:] if len(line) >= DISTINCTIVE)
        outermost = min(map(_depth, code_lines(block.added)), default=0)
        for found in filter(None, map(_DEFINITION.match, block.added)):
            if found[3] and not found[1] and found[3] != b"main":
                words |= {found[2] + b"(", found[2] + b":"}
            elif found[3] and _depth(found[0]) <= outermost and squeeze(found[2]) + b"(" in code:
                return True
    suffixes = tuple(sorted({suffix for site in sites for suffix in _suffixes(site)}))
    # A copy in another layout is found by the lines that were written along with the faulty ones.
    hits = plan.tree.search([word.decode(errors="replace") for word in sorted(words | landmarks)], suffixes)
    files = filter(None, map(plan.tree.read, filter(is_product, hits)))
    return any(_has_any(file.data, words) or _has_any(_unwrapped(file.data), faults) for file in files)


def _unwrapped(text: bytes) -> bytes:
    return squeeze(text).translate(None, b"()\\")


def _has_any(text: bytes, parts: set[bytes]) -> bool:
    return any(part in text for part in parts)


def left_before(commit: Commit, plan: Plan, ledger: Ledger, stretch: Stretch) -> bool:
    """Whether the fork's files date from before this commit. Ancestry alone cannot say: a sync may be squashed."""
    contents = Contents(plan.tree, plan.adapter)
    age = ledger.age[commit.id]
    if stretch.fork_points:
        old, new = sides(ledger.reader, contents, stretch.fork_points[0], commit.id)
        return new <= old / 10
    older = (ledger.commits[min(age + distance, len(ledger.commits) - 1)] for distance in (1, 30, 300))
    for other in dict.fromkeys(older):
        old, new = sides(ledger.reader, contents, other, commit.id)
        if old or new:
            return new <= old / 10
    return False
