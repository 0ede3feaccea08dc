"""Decides which blocks of the base, upstream and the fork are the same block."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict

from backport.merge.blocks.version import Version
from backport.syntax.blocks.model import BlockPath, Title
from backport.syntax.blocks.outline import BlockOutline

# Two blocks with different titles are one if they share this much of their lines, and no third comes within the lead.
_ALIKE = 0.5
_LEAD = 0.15
# Among the children of one block, no more pairs than this are compared. Beyond that, only equal titles count.
_MOST_PAIRS = 10_000


class Identities:
    """Reads the base first, and then other versions in its terms.

    A block with a title that was seen before is that block. Otherwise it may be a block of the base whose label was
    reworded. Only upstream can give a block another name: in the fork, another name may as well be a twin.
    """

    def __init__(self, base: BlockOutline) -> None:
        self._base = base
        self._known: defaultdict[BlockPath, dict[Title, BlockPath]] = defaultdict(dict)
        self.base = self.read(base)

    def read(self, outline: BlockOutline, *, may_rename: bool = False) -> Version:
        identities: dict[BlockPath, BlockPath] = {(): ()}
        waiting: list[BlockPath] = [()]
        while waiting:
            parent = waiting.pop()
            children = outline.children.get(parent, [])
            known = self._known[identities[parent]]
            unknown = [path for path in children if path[-1] not in known]
            if unknown:
                claimed = {known.get(path[-1]) for path in children}
                missing = [path for path in self._base.children.get(identities[parent], []) if path not in claimed]
                retitled = self._pair(outline, unknown, missing, may_rename) if outline is not self._base else {}
                known |= {path[-1]: retitled.get(path, (*identities[parent], path[-1])) for path in unknown}
            identities |= {path: known[path[-1]] for path in children}
            waiting += [path for path in children if path in outline.children]
        return Version(outline, identities)

    def _pair(
        self, outline: BlockOutline, unknown: list[BlockPath], missing: list[BlockPath], may_rename: bool
    ) -> dict[BlockPath, BlockPath]:
        """For each unknown block that is clearly one of the base's missing blocks, that block."""
        if _only_document(outline) == unknown and _only_document(self._base) == missing:
            return {unknown[0]: missing[0]}  # It is the same document, whatever it calls itself.
        new, old = _contents(outline, unknown), _contents(self._base, missing)
        if len(new) * len(old) > _MOST_PAIRS:
            return {}
        scores = {
            (ours, theirs): 2 * len(new[ours] & old[theirs]) / (len(new[ours]) + len(old[theirs]))
            for ours, theirs in itertools.product(new, old)
            if may_rename or may_be_relabelled(theirs[-1], ours[-1])
        }
        return {
            ours: theirs
            for (ours, theirs), score in scores.items()
            if score >= _ALIKE
            and all(scores.get((ours, other), 0) <= score - _LEAD for other in old if other != theirs)
            and all(scores.get((other, theirs), 0) <= score - _LEAD for other in new if other != ours)
        }


def may_be_relabelled(old: Title, new: Title) -> bool:
    """Whether two titles have one name, and one label only adds words to the other. A negation is another label."""
    fewer, more = sorted((set(re.findall(r"\w+", title.label.lower())) for title in (old, new)), key=len)
    return old.name == new.name and fewer <= more and not (fewer and "not" in more - fewer)


def _only_document(outline: BlockOutline) -> list[BlockPath] | None:
    """The outermost blocks, if they are just one document."""
    outermost = outline.children.get((), [])
    return outermost if len(outermost) == 1 and not outermost[0][-1].name else None


def _contents(outline: BlockOutline, paths: list[BlockPath]) -> dict[BlockPath, set[bytes]]:
    """The lines of code of those blocks that have more than one."""
    contents = {
        path: {line.strip() for start, end in outline.spans[path] for line in outline.code[start:end] if line}
        for path in paths
    }
    return {path: lines for path, lines in contents.items() if len(lines) > 1}
