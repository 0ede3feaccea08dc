"""Where a patch's hunk may go in Rust, YAML, TOML, JSON, CMake or a Dockerfile.

A hunk has no whole file around it. All that it says of its block is in its heading and its first lines of context.
"""

from __future__ import annotations

from backport.merge.blocks.identities import may_be_relabelled
from backport.merge.hunks.near import near_sites
from backport.merge.hunks.text import FULL_WEIGHT, ForkLines, HunkSite, Shape, Span, weight
from backport.syntax.blocks.languages import BlockLanguage
from backport.syntax.blocks.model import BlockPath, describe
from backport.syntax.blocks.outline import BlockOutline, is_within, opened_title

# diff -p cuts a heading to 40 bytes, and git to 80. The title in such a heading may be cut too.
_CUT_HEADINGS = (range(38, 41), range(78, 81))
# A twin may have this many more lines between the hunk's contexts than the hunk has.
_TWIN_SLACK = 3


class BlockScopes:
    def __init__(self, language: BlockLanguage, fork: ForkLines) -> None:
        self.language = language
        self.fork = fork
        self.outline = BlockOutline(language, fork.data, by_layout=True)

    def named_block(self, shape: Shape) -> tuple[str, list[Span]] | None:
        """The name of the block that the hunk shows itself to be in, and the lines at which it can start there."""
        lead = shape.blocks[0].offset
        heading, shown, opened_at = self._blocks_shown(shape)
        if not heading and not shown:
            return None
        spans = []
        for path in self._paths_like(heading, shown):
            for start, end in self.outline.spans[path]:
                # An insertion may follow the comments and blank lines at the block's end.
                while end < len(self.outline.code) and not self.outline.code[end]:
                    end += 1
                first = max(start - opened_at, 0)
                spans.append((first, max(end - lead + 1, first + 1)))
        return describe((*heading, *shown)), spans

    def _blocks_shown(self, shape: Shape) -> tuple[BlockPath, BlockPath, int]:
        """The blocks around the first change: the heading's, those that the context begins, and the last one's line."""
        change = shape.blocks[0]
        lead = shape.old[: change.offset]
        # Blocks that begin in the changed lines say nothing, since the fork may have either side of those.
        changed = [b"".join(lead + side) for side in (change.removed, change.added) if side]
        outlines = [BlockOutline(self.language, text, by_layout=True) for text in changed]
        for outline in outlines:
            line = next((at for at in range(len(lead), len(outline.code)) if outline.code[at]), None)
            if line is None:
                continue
            path = outline.opened_above(line, len(lead))
            opened_at = max(start for start, _ in outline.spans[path] if start < len(lead)) if path else len(lead)
            return self._heading_block(shape, outline, line), path, opened_at
        return (), (), 0

    def _heading_block(self, shape: Shape, hunk: BlockOutline, changed_line: int) -> BlockPath:
        """The block that the heading begins, unless the hunk's lines have left it before the changed line."""
        heading = shape.hunk.heading.encode()
        code = BlockOutline(self.language, heading, by_layout=True).code
        title = opened_title(self.language, code[0]) if code else None
        if title is None or any(len(heading) in lengths for lengths in _CUT_HEADINGS):
            return ()
        lines = [line for line in hunk.code[: changed_line + 1] if line]
        if self.language.is_flat:
            has_left = any(opened_title(self.language, line) for line in lines)
        else:
            has_left = not all(is_within(line, heading) for line in lines)
        return () if has_left else (title,)

    def _paths_like(self, heading: BlockPath, shown: BlockPath) -> list[BlockPath]:
        """The fork's blocks that lie in the heading's block and end in the titles shown. Equal labels come first."""
        wanted = (*heading, *shown)
        candidates = {
            path: (*path[: len(heading)], *path[len(path) - len(shown) :])
            for path in self.outline.spans
            if len(path) >= len(wanted) and (shown or len(path) == 1)
        }
        return [path for path, titles in candidates.items() if titles == wanted] or [
            path for path, titles in candidates.items() if all(map(may_be_relabelled, wanted, titles))
        ]

    def is_commented_out(self, shape: Shape, spans: list[Span]) -> bool:
        """Whether the place that is most like the hunk lies in a block comment, while the hunk changes code."""
        comments = [(start, end) for start, end in self.outline.comments if end - start > 1]
        if not comments:
            return False
        old, new = (BlockOutline(self.language, b"".join(side), by_layout=True) for side in (shape.old, shape.new))
        if list(filter(None, old.code)) == list(filter(None, new.code)):
            return False
        lines = [site.start + shape.blocks[0].offset for site in near_sites(self.fork, shape, spans)[:1]]
        return any(start < line < end - 1 for line in lines for start, end in comments)

    def twins(self, shape: Shape, spans: list[Span]) -> list[HunkSite]:
        """The places that have all of the hunk's first and last context, whatever stands between the two."""
        last = shape.blocks[-1]
        above, below = shape.old[: shape.blocks[0].offset], shape.old[last.offset + len(last.removed) :]
        if not above or sum(map(weight, above + below)) < FULL_WEIGHT // 2:
            return []
        room = max(len(shape.old), len(shape.new)) - len(above) - len(below) + _TWIN_SLACK
        twins = []
        for start in self.fork.find_run(above, spans):
            middle = start + len(above)
            ends = self.fork.find_run(below, [(middle, middle + room + 1)]) if below else []
            twins += [HunkSite(start, end + len(below), is_exact=False, likeness=0.9) for end in ends[:1]]
        return twins
