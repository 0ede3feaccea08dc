"""Follows a fix's lines through upstream's later commits, and checks that the fork has what became of them.

Ancestry survives a revert, so it only says where to look. The code decides, through the merge that carries fixes.
"""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from backport.adapt.paths import fork_path
from backport.errors import BackportError
from backport.history.edits import Block, Commit, Edit, is_code, squeeze
from backport.history.followups import Mentions, find_follow_ups
from backport.history.ledger import Ledger
from backport.history.reader import Reader
from backport.history.words import is_import, names_in
from backport.model.adapter import Adapter
from backport.model.change import Change, FileChange
from backport.model.evidence import DescentEvidence
from backport.model.roles import is_product
from backport.model.tree import Tree
from backport.plan.carry import carry_changes
from backport.read.trees import GitTree
from backport.syntax.lines import split_lines
from backport.syntax.sequences import Edit as LineEdit
from backport.syntax.sequences import diff

_MOST_MOVES = 2
_MOST_PLACES = 100
_DISTINCTIVE = 10


class _Place(Struct, frozen=True):
    """Blocks of one upstream edit that are the fix, or that its lines moved to."""

    edit: Edit
    blocks: Sequence[Block]
    moves: int = 0

    @property
    def added(self) -> list[bytes]:
        return [line for block in self.blocks for line in block.added if is_code(line)]

    @property
    def removed(self) -> list[bytes]:
        return [line for block in self.blocks for line in block.removed if is_code(line)]


def follow_fix(
    commits: Sequence[str], base: str, reader: Reader, tree: Tree, adapter: Adapter, left_out: Collection[str]
) -> DescentEvidence | None:
    """What became of the fix's `commits` by `base`, if the fork has that. None if it has not, or if that is unknown."""
    own = reader.commits("--no-walk", revisions=commits)
    later = reader.commits("--topo-order", revisions=[base, f"^{commits[0]}"])
    ledger = Ledger(reader, [commit.id for commit in later])
    edits = [edit for edit in reader.edits(commits) if is_product(edit.path) and edit.path not in left_out]
    places = [place for edit in edits if (place := _Place(edit, edit.blocks)).added or place.removed]
    if not places or any(one.kind == "reverts" for one in find_follow_ups(own, edits, Mentions(later), ledger)):
        return None
    try:
        return _Descent(ledger, GitTree(reader.git, base), tree, adapter).check(places)
    except BackportError:  # The clone lacks one of the files.
        return None


def may_descend(edits: Sequence[Edit], ledger: Ledger, tree: Tree, adapter: Adapter, commit: str | None) -> bool:
    """A cheap sign that the fork's files are newer than the fix, before all of them are compared with upstream's."""
    for edit in (edit for edit in edits if is_product(edit.path)):
        file = tree.read(fork_path(edit.path, adapter, tree))
        code = squeeze(file.data) if file else b""
        for later in ledger.after(edit.path, commit):
            changes = later.balance.items()
            if later.new_path != edit.path or any(count * edit.balance[line] < 0 for line, count in changes):
                return True
            if any(count > 0 and len(line) >= _DISTINCTIVE and line in code for line, count in changes):
                return True
    return False


@dataclass
class _Descent:
    ledger: Ledger
    upstream: GitTree
    tree: Tree
    adapter: Adapter
    paths: set[str] = field(default_factory=set)
    reworkers: dict[Commit, None] = field(default_factory=dict)

    def check(self, places: list[_Place]) -> DescentEvidence | None:
        survives = False
        while places:
            if len(places) > _MOST_PLACES:
                return None
            self.ledger.load(place.edit.path for place in places)
            moved: list[_Place] = []
            for place in places:
                later = list(self.ledger.after(place.edit.path, place.edit.commit.id)) if place.edit.new_path else []
                path = later[-1].new_path if later else place.edit.new_path
                before, now = self._before(place.edit), self._text(self.upstream, path)
                changed = _changes_at(place, before, now)
                if not (self._fork_has(path, before, now, changed) if path else self._fork_lacks_file(place)):
                    return None
                self.paths |= {fork_path(one, self.adapter, self.tree) for one in (place.edit.path, path) if one}
                moved += self._moves_of(place, later)
                survives = survives or path is None or not _is_taken_back(place, before, now, changed)
            places = moved
        if self.ledger.reader.ran_out:
            return None
        oldest_first = sorted(self.reworkers, key=lambda commit: -self.ledger.age[commit.id])
        return DescentEvidence(
            self.upstream.commit, {one.id: one.title for one in oldest_first}, not survives, self.paths
        )

    def _before(self, edit: Edit) -> bytes:
        parents = self.ledger.reader.known([f"{edit.commit.id}^"])
        return self._text(GitTree(self.upstream.git, parents[0]), edit.old_path) if parents else b""

    @staticmethod
    def _text(tree: Tree, path: str | None) -> bytes:
        file = tree.read(path) if path else None
        return file.data if file else b""

    def _fork_has(self, path: str, before: bytes, now: bytes, changed: Sequence[LineEdit]) -> bool:
        """Whether the fork has upstream's present text, where that has `changed` since before the fix."""
        ours = self.tree.read(fork_path(path, self.adapter, self.tree))
        if ours is None or ours.data == now or not changed:
            return ours is not None
        old, without_fix = split_lines(before), split_lines(now)
        for edit in reversed(changed):
            without_fix[edit.new_start : edit.new_end] = old[edit.start : edit.end]
        change = Change((FileChange(path, path, b"".join(without_fix), now),), tree=self.upstream)
        return carry_changes([change], self.tree, self.adapter).has_fix

    def _fork_lacks_file(self, place: _Place) -> bool:
        """For a file that upstream has deleted: whether the fork has it no longer either, under any name."""
        if self.tree.read(fork_path(place.edit.path, self.adapter, self.tree)):
            return False
        around = [line for block in place.blocks for line in (*block.removed, *block.above, *block.below)]
        landmarks = sorted({line.strip() for line in around if _telling([line])}, key=lambda line: (-len(line), line))[
            :3
        ]
        words = [line.decode(errors="replace") for line in landmarks]
        for path in filter(is_product, self.tree.search(words, (posixpath.splitext(place.edit.path)[1],))):
            ours, theirs = self._text(self.tree, path), self._text(self.upstream, path)
            if any(line in ours and line not in theirs for line in landmarks):
                return False
        return self.tree.was_searched_in_full()

    def _moves_of(self, place: _Place, later: Sequence[Edit]) -> Iterator[_Place]:
        """Notes the commits that changed these lines, and yields the places to which they may have moved them."""
        lines = {line for line in _telling(place.added) if place.edit.balance[line] > 0}
        removed = _telling(place.removed)
        names = _names_added(place.blocks)
        for edit in later:
            touching = [block for block in edit.blocks if _rewrites(block, edit, lines, removed)]
            if not place.moves and (touching or edit.old_path != edit.new_path):
                self.reworkers[edit.commit] = None
            taken = names_in(b"\n".join(line for block in touching for line in block.removed))
            lost = (names & taken) - _names_added(touching)
            if lost and place.moves < _MOST_MOVES:
                yield from self._destinations(edit.commit, touching, lost, place.moves + 1)
            for block in touching:
                lines.difference_update(map(squeeze, block.removed))
                lines |= _telling([line for line in block.added if names & names_in(line)])

    def _destinations(self, commit: Commit, sources: Sequence[Block], lost: set[bytes], moves: int) -> Iterator[_Place]:
        """The commit's other blocks that use at least half of the names which it took away from the fix's lines."""
        for edit in self.ledger.whole(commit.id):
            others = (block for block in edit.blocks if not any(_same(block, source) for source in sources))
            blocks = [block for block in others if 2 * len(lost & _names_added([block])) >= len(lost)]
            if blocks and is_product(edit.path):
                yield _Place(edit, blocks, moves)


def _telling(lines: Sequence[bytes]) -> set[bytes]:
    """The squeezed lines by which a place can be followed. Imports and short lines come and go all over a file."""
    code = (squeeze(line) for line in lines if is_code(line) and not is_import(line))
    return {line for line in code if len(line) >= _DISTINCTIVE}


def _names_added(blocks: Sequence[Block]) -> set[bytes]:
    return names_in(
        b"\n".join(line for block in blocks for line in block.added if is_code(line) and not is_import(line))
    )


def _same(one: Block, other: Block) -> bool:
    return (one.start, one.removed, one.added) == (other.start, other.removed, other.added)


def _rewrites(block: Block, edit: Edit, lines: set[bytes], removed: set[bytes]) -> bool:
    """Whether a later block takes out one of the fix's lines, or brings back one that the fix removed."""
    if lines.intersection(map(squeeze, block.removed)):
        return True
    return any(edit.balance[line] > 0 for line in removed.intersection(map(squeeze, block.added)))


def _changes_at(place: _Place, before: bytes, now: bytes) -> list[LineEdit]:
    """How upstream's file differs today, at this place, from what it was before the edit.

    Where the code around it was reordered, the place is also wherever most of the edit's new lines stand now.
    """
    old, new = split_lines(before), split_lines(now)
    own_lines = _telling(place.added) - _telling(old)
    enough = max(2, len(own_lines) // 2 + 1)  # One line alone may stand elsewhere by chance.
    return [
        one
        for one in diff(old, new)
        if any(one.start < at.end and at.start - 1 <= one.end for at in place.blocks)
        or len(own_lines & _telling(new[one.new_start : one.new_end])) >= enough
    ]


def _is_taken_back(place: _Place, before: bytes, now: bytes, changed: Sequence[LineEdit]) -> bool:
    """Whether upstream's file has all that the edit removed again, and nothing there that stands for what it added."""
    old, new = (Counter(map(squeeze, filter(is_code, text.split(b"\n")))) for text in (before, now))
    removed = {line for line in map(squeeze, place.removed) if place.edit.balance[line] < 0}
    if any(new[line] < old[line] for line in removed):
        return False
    wanted = names_in(b"\n".join(line for line in place.added if squeeze(line) not in old))
    lines = split_lines(now)
    here = (line for edit in changed for line in lines[edit.new_start : edit.new_end])
    newer = [line for line in here if is_code(line) and new[squeeze(line)] > old[squeeze(line)]]
    if set(map(squeeze, newer)).intersection(map(squeeze, place.added)):
        return False
    return bool(removed) or not wanted or 2 * len(wanted & names_in(b"\n".join(newer))) < len(wanted)
