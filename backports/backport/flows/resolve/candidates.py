"""The plausible results of a conflict in which only a place is in doubt. Each keeps all that both sides wrote."""

from __future__ import annotations

import contextlib
import itertools
import math
import re
from collections.abc import Iterator, Sequence

from backport.merge.definitions import has_namesakes
from backport.merge.placement import follows_exit
from backport.model.outcome import Conflict
from backport.model.roles import is_product
from backport.model.tree import File, Files
from backport.plan.model import Plan
from backport.plan.ports import fork_side
from backport.syntax.lines import split_lines
from backport.syntax.sequences import Edit, diff, slack
from backport.syntax.source import Source
from backport.syntax.splices import Overlap, Splice, spliced
from backport.syntax.tokens import Lexicon, lexicon_of

MOST_CANDIDATES = 6
_CONTINUATION = re.compile(rb"\s*(?:\}\s*)?(elif|else|except|finally|catch)\b")
_ASSIGNMENT = re.compile(rb"\s*([\w.>-]+)\s*=(?!=)(.*)", re.DOTALL)


def candidates(plan: Plan) -> list[Files]:
    """Every way to settle all of the plan's conflicts. Empty if one has no choice to offer, or the ways are many."""
    sided = fork_side(plan.tree, plan.files, plan.regions)
    choices: list[list[tuple[str, Splice]]] = []
    for path, regions in plan.regions.items():
        start = 0
        for region in regions:
            if isinstance(region, Conflict):
                choices.append([(path, one) for one in _ways(plan, region, _data(sided, path), start)])
            start += len(region.fork if isinstance(region, Conflict) else region)
    counts = [len(ways) for ways in choices]
    if len(choices) != len(plan.conflicts) or min(counts, default=0) < 2 or math.prod(counts) > MOST_CANDIDATES:
        return []
    found: list[Files] = []
    for chosen in itertools.product(*choices):
        with contextlib.suppress(Overlap):
            files = sided | {path: _with_splices(sided[path], path, chosen) for path in plan.regions}
            found += [files] if files not in found else []
    return found if len(found) > 1 else []


def is_about_place(conflict: Conflict) -> bool:
    """Whether the fork has the very lines that the fix changes, so that the doubt is not in how they merge."""
    return conflict.fork == conflict.base


def _data(files: Files, path: str) -> bytes:
    file = files[path]
    return file.data if file else b""


def _with_splices(file: File | None, path: str, chosen: Sequence[tuple[str, Splice]]) -> File:
    assert file, "a file with a conflict in its text exists"
    return File(spliced(file.data, (splice for other, splice in chosen if other == path)), file.mode)


def _ways(plan: Plan, conflict: Conflict, text: bytes, start: int) -> list[Splice]:
    """`text` is the file with the fork's side of each conflict, and this one begins at `start`."""
    lexicon = lexicon_of(conflict.path)
    if lexicon is None or conflict.kind != "conflict" or not is_product(conflict.path):
        return []
    if is_about_place(conflict):
        # A patch's hunk was made for one place. With whole files, or in a function that is defined twice, a second
        # place is a copy that needs the fix too.
        files = (file for change in plan.changes for file in change.files if file.path == conflict.path)
        may_be_copy = any(file.has_images for file in files) or has_namesakes(Source(lexicon, text))
        return [] if may_be_copy else _places(conflict, text)
    results = orders(lexicon, conflict.base, conflict.upstream, conflict.fork)
    return [Splice(start, start + len(conflict.fork), result) for result in results]


def _places(conflict: Conflict, text: bytes) -> list[Splice]:
    fits = re.finditer(rb"(?m)^(?=%b)" % re.escape(conflict.base), text) if conflict.base.strip() else ()
    return [Splice(fit.start(), fit.start() + len(conflict.base), conflict.upstream) for fit in fits]


def orders(lexicon: Lexicon, base: bytes, upstream: bytes, fork: bytes) -> list[bytes]:
    """Where one side only adds statements or list items, each place that they can take among the other side's."""
    if not all(text.endswith(b"\n") for text in (base, upstream, fork) if text):
        return []
    old, new, own = map(split_lines, (base, upstream, fork))
    results = [*_among_statements(lexicon, old, new, own), *_among_statements(lexicon, old, own, new)]
    return list(dict.fromkeys(results)) or _among_items(lexicon, base, upstream, fork)


def _only_insertion(old: Sequence[bytes], new: Sequence[bytes]) -> Edit | None:
    edits = diff(old, new)
    return edits[0] if len(edits) == 1 and edits[0].start == edits[0].end else None


def _among_statements(lexicon: Lexicon, base: list[bytes], adding: list[bytes], other: list[bytes]) -> Iterator[bytes]:
    """The lines that `adding` inserts, before each statement that `other` has written at that place, and after all."""
    if not (insertion := _only_insertion(base, adding)):
        return
    added = Source(lexicon, b"".join(adding[insertion.new_start : insertion.new_end]))
    touching = [edit for edit in diff(base, other) if edit.start <= insertion.start <= edit.end]
    if len(touching) != 1:
        return
    [edit] = touching
    written = Source(lexicon, b"".join(other[edit.new_start : edit.new_end]))
    if not _share_a_block(added, written) or _overwrite_each_other(added, written):
        return
    lines = [written.around(index, index)[0] for index in _gaps(written, added)]
    if edit.start < edit.end:  # What stood before or after the old lines does not jump over all of the new ones.
        lines = [line for line in lines if insertion.start > edit.start or line < written.statements[-1].last]
        lines = [line for line in lines if insertion.start < edit.end or line > 0]
    for line in lines:
        place = edit.new_start + line
        yield b"".join([*other[:place], added.data, *other[place:]])


def _share_a_block(one: Source, other: Source) -> bool:
    """Whether both are whole statements at one depth, so that no order moves a line into another block."""
    if not (len(one) and len(other) and one.is_sound and other.is_sound):
        return False
    return len({source.indent(index) for source in (one, other) for index in _outermost(source)}) == 1


def _outermost(source: Source) -> list[int]:
    return [index for index, one in enumerate(source.statements) if one.parent < 0 and one.opener < 0]


def _gaps(written: Source, added: Source) -> Iterator[int]:
    """The statements before which `added` can stand without cutting one in two, or making code unreachable."""
    for index in (*_outermost(written), len(written)):
        is_last = index == len(written)
        if follows_exit(written, index) or (follows_exit(added, len(added)) and not is_last):
            continue
        if index and _is_decorator(written, index - 1) and not _is_decorator(added, 0):
            continue
        if is_last or _continuation(written, index) in (None, _continuation(added, 0)):
            yield index


def _is_decorator(source: Source, index: int) -> bool:
    return source.text(index).lstrip().startswith(b"@")


def _continuation(source: Source, index: int) -> bytes | None:
    found = _CONTINUATION.match(source.text(index))
    return found[1] if found else None


def _overwrite_each_other(one: Source, other: Source) -> bool:
    """Then an order keeps the lines of both sides and the effect of one, and upstream's test would favour its own."""
    first, second = _assignments(one), _assignments(other)
    return any(first[target] or second[target] for target in first.keys() & second.keys())


def _assignments(source: Source) -> dict[bytes, bool]:
    """For each variable or attribute that is set, whether a value takes no account of the one before."""
    overwrites: dict[bytes, bool] = {}
    for index in range(len(source)):
        if found := _ASSIGNMENT.match(source.code[source.span(index)]):
            reads_itself = re.search(rb"(?<![\w.])%b\b" % re.escape(found[1]), found[2])
            overwrites[found[1]] = overwrites.get(found[1], False) or not reads_itself
    return overwrites


def _among_items(lexicon: Lexicon, base: bytes, upstream: bytes, fork: bytes) -> list[bytes]:
    """Where both sides add items to one list at one place: upstream's before the fork's, and after them."""
    old, new, own = (lexicon.tokens(text) for text in (base, upstream, fork))
    old_words, new_words, own_words = ([token.text for token in tokens] for tokens in (old, new, own))
    theirs, ours = _only_insertion(old_words, new_words), _only_insertion(old_words, own_words)
    if not theirs or not ours or lexicon.comments(upstream):
        return []
    # An insertion lies as late as it can. Seen from the comma before it, every item looks alike: `, item`.
    starts = [_first_comma(theirs, old_words, new_words), _first_comma(ours, old_words, own_words)]
    if (start := starts[0]) is None or start != starts[1] or not start:
        return []
    items = upstream[new[start - 1].end : new[start - 1 + len(new) - len(old)].end]
    places = (own[start - 1].end, own[start - 1 + len(own) - len(old)].end)
    return [fork[:place] + items + fork[place:] for place in places]


def _first_comma(insertion: Edit, old: list[bytes], new: list[bytes]) -> int | None:
    """The token at which an insertion begins with a comma, if it can be seen so."""
    up = slack(insertion, old, new, 0, len(old))[0]
    return next((index for index in range(insertion.start, insertion.start - up - 1, -1) if new[index] == b","), None)
