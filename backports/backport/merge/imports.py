"""Imports and includes, merged as sets: what upstream adds and removes counts, and where it stands does not."""

from __future__ import annotations

import functools
import re
from collections import Counter

from backport.merge import trivia
from backport.merge.duplicates import DUPLICATE
from backport.merge.hunk_outcomes import PRESENT, SKIPPED, HunkOutcome, Unsettled
from backport.merge.layout import Margin
from backport.merge.pairing import similarity
from backport.merge.placement import missing_code_reason
from backport.merge.sides import FileVersions
from backport.merge.steps import Passage, StatementChange
from backport.syntax.imports import ImportedName, file_imports, imported
from backport.syntax.kept import kept_with_the_parse
from backport.syntax.sequences import diff
from backport.syntax.source import Source
from backport.syntax.splices import Splice, spliced
from backport.syntax.tokens import WORD

_SIMILAR_NAME = 0.7
_NAME = re.compile(rb"[\w.*]+(?:[\s\\]+as[\s\\]+\w+)?")


@kept_with_the_parse
def _block_imports(source: Source, block: int) -> dict[int, list[ImportedName]]:
    return {index: found for index, found in file_imports(source).items() if source.statements[index].parent == block}


def _entries(source: Source, indices: range) -> dict[ImportedName, int]:
    return {entry: index for index in indices for entry in imported(source, index)}


def _imports_in_block(source: Source, block: int) -> set[ImportedName]:
    return {entry for entries in _block_imports(source, block).values() for entry in entries}


class ImportMerge:
    """Works on all of a file's import hunks at once, since one may put back what another takes out."""

    def __init__(self, sides: FileVersions, passages: list[Passage]) -> None:
        self.sides = sides
        self.passages = passages
        self.edited: dict[int, list[ImportedName]] = {}
        self.owners: dict[int, Passage] = {}
        self.inserted: dict[Passage, list[Splice]] = {passage: [] for passage in passages}
        self.found: set[Passage] = set()
        self.removed: set[Passage] = set()

    def outcomes(self) -> list[HunkOutcome]:
        obstacles: dict[Passage, Unsettled] = {}
        for work in (self._remove, self._add):
            for passage in self.passages:
                try:
                    work(passage)
                except Unsettled as obstacle:
                    obstacles[passage] = obstacle
        for index, passage in self.owners.items():
            statement = self.sides.fork.statements[index]
            text = rewrite_import(self.sides.fork, index, self.edited[index])
            self.inserted[passage].append(Splice(statement.first, statement.last, text))
        return [
            HunkOutcome(passage.lines, obstacle=obstacles[passage])
            if passage in obstacles
            else HunkOutcome(
                passage.lines,
                "imports" if splices else PRESENT if passage in self.found | self.removed else SKIPPED,
                tuple(splices),
                has_some=passage in self.found,
            )
            for passage, splices in self.inserted.items()
        ]

    def _blocks(self, passage: Passage) -> tuple[int, int, int | None]:
        """The block that a hunk is in, on each side."""
        sides, span = self.sides, passage.span
        block = sides.base.block_at(span.start)
        return block, sides.upstream.block_at(span.new_start), sides.partner(block)

    def _fork_imports(self, block: int) -> dict[int, list[ImportedName]]:
        """The fork's imports in a block, as edited so far."""
        return {
            index: self.edited.get(index, entries) for index, entries in _block_imports(self.sides.fork, block).items()
        }

    def _edit(self, passage: Passage, index: int, entries: list[ImportedName]) -> None:
        self.edited[index] = entries
        if self.owners.setdefault(index, passage) != passage:
            # One statement has the edits of both, so neither may be left to the merge by lines.
            self.found |= {passage, self.owners[index]}

    def _remove(self, passage: Passage) -> None:
        sides, span = self.sides, passage.span
        _, new_block, block = self._blocks(passage)
        if block is None:
            return
        staying = _entries(sides.upstream, range(span.new_start, span.new_end))
        remaining = _imports_in_block(sides.upstream, new_block)
        for entry, origin in _entries(sides.base, range(span.start, span.end)).items():
            if entry in staying or (entry not in remaining and self._still_used(entry)):
                continue
            if entry not in _imports_in_block(sides.fork, block) and not self._imports_name_from_elsewhere(
                entry, block
            ):
                self._require_no_other_name(entry, origin)
                self.removed.add(passage)
            for index, entries in self._fork_imports(block).items():
                # One that upstream only moves is taken from its old place alone.
                if entry in entries and (entry not in remaining or index == sides.partner(origin)):
                    self._edit(passage, index, [other for other in entries if other != entry])

    def _require_no_other_name(self, entry: ImportedName, origin: int) -> None:
        """Raises `Unsettled` if the fork has, where upstream removes a header that it lacks, one of a similar name."""
        sides = self.sides
        if sides.base.lexicon.indented:
            return
        known = {one for side in (sides.base, sides.upstream) for found in file_imports(side).values() for one in found}
        for other in (one for own in sides.room(origin, origin + 1) for one in imported(sides.fork, own)):
            theirs, ours = (one.name[1:-1].rpartition(b"/")[2].partition(b".")[0] for one in (entry, other))
            if other not in known and (theirs in ours or ours in theirs or similarity(theirs, ours) >= _SIMILAR_NAME):
                header = other.name.decode(errors="replace")
                raise Unsettled(f"upstream removes a header that the fork may have as {header}")

    def _imports_name_from_elsewhere(self, entry: ImportedName, block: int) -> bool:
        """Whether the fork takes the same name from somewhere else."""
        return any(one.binding == entry.binding for one in _imports_in_block(self.sides.fork, block))

    def _still_used(self, entry: ImportedName) -> bool:
        """Whether the fork uses a name more often than the uses that upstream removes with it."""
        if not self.sides.base.lexicon.indented:
            return False
        old, new, own = (counts[entry.binding] for counts in self._uses)
        return not new and own > old

    @functools.cached_property
    def _uses(self) -> list[Counter[bytes]]:
        plain = re.compile(rb"(?<![\w.])" + WORD.pattern)
        return [
            Counter(plain.findall(source.shape)) for source in (self.sides.base, self.sides.upstream, self.sides.fork)
        ]

    def _add(self, passage: Passage) -> None:
        sides, span = self.sides, passage.span
        old_block, _, block = self._blocks(passage)
        had = _entries(sides.base, range(span.start, span.end))
        for step in passage.steps:
            whole: list[tuple[int, list[ImportedName]]] = []
            for new in range(step.span.new_start, step.span.new_end):
                added = [entry for entry in imported(sides.upstream, new) if entry not in had]
                if added and block is None:
                    raise missing_code_reason(sides, old_block)
                added = [one for one in added if self._lacks(passage, one)]
                if added and block is not None:
                    self._require_same_module(new, added, block)
                if added and block is not None and not self._extend(passage, step, new, added, block):
                    whole.append((new, added))
            if whole and block is not None:
                self._insert(passage, step, whole, block)

    def _lacks(self, passage: Passage, entry: ImportedName) -> bool:
        sides = self.sides
        old_block, _, block = self._blocks(passage)
        assert block is not None
        own = [one for entries in self._fork_imports(block).values() for one in entries]
        known = _imports_in_block(sides.base, old_block)
        if entry in own:
            if entry not in known:
                self.found.add(passage)
            return False
        if entry in known:
            return entry in _imports_in_block(sides.fork, block)
        rivals = [
            one for one in own if one.module and entry.module and one.binding == entry.binding and one not in known
        ]
        if rivals and entry.name != b"*":
            if any(one.binding == entry.binding for one in known):
                raise Unsettled(
                    f"upstream and the fork import {entry.binding.decode(errors='replace')} from different places",
                    DUPLICATE,
                )
            self.found.add(passage)
            return False
        return True

    def _require_same_module(self, new: int, added: list[ImportedName], block: int) -> None:
        """If the fork has the statement's other names from another module, the new ones may live there too."""
        own = [one for entries in self._fork_imports(block).values() for one in entries]
        module = added[0].module
        siblings = {one.binding for one in imported(self.sides.upstream, new) if one not in added}
        if module and all(one.module != module for one in own) and any(one.binding in siblings for one in own):
            raise Unsettled(f"the fork imports the names of {module.decode(errors='replace')} from another module")

    def _extend(self, passage: Passage, step: StatementChange, new: int, added: list[ImportedName], block: int) -> bool:
        """Add names to the fork's statement for the same module, if there is one."""
        module = added[0].module
        own = self._fork_imports(block)
        found = [index for index in own if module and imported(self.sides.fork, index)[0].module == module]
        partner = self.sides.partner(step.span.start) if step.edits else None
        # A statement of its own stays one where upstream has several for the module.
        separate = not step.edits and any(
            one.module == module
            for one in _imports_in_block(self.sides.base, self._blocks(passage)[0])
            & _imports_in_block(self.sides.fork, block)
        )
        if not found or separate or not (own[found[0]] or partner in found):
            return False
        index = partner if partner is not None and partner in found else found[0]
        if not own[index] and len(found) > 1:
            return False  # One name to a line, and upstream replaces this line's: the new one has its own place.
        entries, model = own[index][:], imported(self.sides.upstream, new)
        for entry in added:
            entries.insert(_position_for_name(entry, entries, model), entry)
        self._edit(passage, index, entries)
        return True

    def _insert(
        self, passage: Passage, step: StatementChange, whole: list[tuple[int, list[ImportedName]]], block: int
    ) -> None:
        sides, span = self.sides, step.span
        upstream, fork = sides.upstream, sides.fork
        margin = sides.margin_near(span.start, upstream.indent(span.new_start))
        room = sides.room(span.start, span.end)
        complete = [(new, imported(upstream, new)) for new in range(span.new_start, span.new_end)] == whole
        if (
            complete
            and room.start
            and span.start == span.end
            and room.start == room.stop
            and fork.block_at(room.start) == block
        ):
            splice = trivia.insert_before(sides, step, room.start, margin)
            self.inserted[passage] += [splice] if splice else []
            return
        for new, entries in whole:
            line = self._line_for(step, entries[0], room, block)
            text = Margin(upstream.indent(new), margin.convert(upstream.indent(new))).statement(upstream, new)
            self.inserted[passage].append(Splice(line, line, rewrite_import(Source(fork.lexicon, text), 0, entries)))

    def _line_for(self, step: StatementChange, entry: ImportedName, room: range, block: int) -> int:
        """Among the fork's imports between upstream's neighbours, the place that sorting gives."""
        sides, span = self.sides, step.span
        fork = sides.fork
        own = _block_imports(fork, block)
        near = [index for index in own if room.start - 1 <= index <= room.stop]
        same_package = [index for index in near if _package(own[index][0]) == _package(entry)]
        if not same_package:
            # With no import of the same package, the one that upstream has directly beside it decides.
            joined_below = (
                span.new_end < len(sides.upstream)
                and sides.upstream.around(span.new_end, span.new_end)[0]
                == sides.upstream.statements[span.new_end].first
            )
            same_package = _unbroken_run(fork, near, last=joined_below and sides.partner(span.end) is not None)
        inside = [index for index in same_package if index in room or index == room.start - 1]
        earlier = [
            index for index in inside if index not in room or _import_order(own[index][0]) < _import_order(entry)
        ]
        if earlier:
            return fork.statements[earlier[-1]].last
        if same_package:
            return fork.statements[same_package[0]].first
        if room.start > room.stop or fork.block_at(room.start) != block:
            raise Unsettled("the fork has no imports at this place")
        return fork.statements[room.start - 1].last if room.start else fork.around(0, 0)[1]


def _unbroken_run(source: Source, indices: list[int], last: bool) -> list[int]:
    """The first or the last run of statements with no blank line between them."""
    runs: list[list[int]] = []
    for index in indices:
        if not runs or source.statements[runs[-1][-1]].last != source.statements[index].first:
            runs.append([])
        runs[-1].append(index)
    return runs[-last] if runs else []


def _package(entry: ImportedName) -> bytes:
    return re.split(rb"[./]", entry.module or entry.name)[0]


def _import_order(entry: ImportedName) -> tuple[bool, bool, bytes]:
    return entry.module != b"__future__", bool(entry.module), (entry.module + b" " + entry.name).lower()


def _position_for_name(entry: ImportedName, entries: list[ImportedName], model: list[ImportedName]) -> int:
    """Between upstream's neighbours, and in alphabetical order among the fork's own names there."""
    at = model.index(entry)
    low = next((entries.index(one) + 1 for one in reversed(model[:at]) if one in entries), 0)
    high = next((entries.index(one) for one in model[at + 1 :] if one in entries), len(entries))
    if _is_sorted(model) and not _is_sorted(entries):
        return len(entries)  # Upstream's place only says where the alphabet puts it, which the fork does not follow.
    return low + sum(_name_order(one.name) < _name_order(entry.name) for one in entries[low:high])


def _is_sorted(entries: list[ImportedName]) -> bool:
    names = [entry.name for entry in entries]
    return any(names == sorted(names, key=key) for key in (_name_order, bytes.lower, bytes))


def _name_order(name: bytes) -> tuple[int, bytes]:
    """Constants, classes and then the rest, as import sorters have them."""
    return 0 if name.isupper() else 1 if name[:1].isupper() else 2, name.lower()


def rewrite_import(source: Source, index: int, entries: list[ImportedName]) -> bytes:
    """A statement that imports these instead. Names that stay keep their lines and comments."""
    text, old = source.text(index), imported(source, index)
    if entries == old or not entries:
        return text if entries else b""
    code = source.code[source.span(index)]
    position = re.search(rb"\bimport\b", code).end()  # type: ignore[union-attr]
    spans = [found.span() for found in _NAME.finditer(code, position)]
    lead = text[text.rfind(b"\n", 0, spans[-1][0]) + 1 : spans[-1][0]]
    separator = b",\n" + lead if b"(" in code and not lead.strip() else b", "
    splices = []
    for edit in diff(old, entries):
        names = [entry.name for entry in entries[edit.new_start : edit.new_end]]
        if names and edit.start < edit.end:
            splices.append(Splice(spans[edit.start][0], spans[edit.end - 1][1], separator.join(names)))
        elif edit.end < len(old):
            splices.append(
                Splice(spans[edit.start][0], spans[edit.end][0], b"".join(name + separator for name in names))
            )
        else:
            splices.append(Splice(spans[edit.start - 1][1], spans[-1][1], b"".join(separator + name for name in names)))
    return spliced(text, splices)
