"""Imports that upstream had all along, that the fork lacks, and that the carried lines need."""

from __future__ import annotations

import re

from backport.merge.imports import ImportMerge, rewrite_import
from backport.merge.sides import FileVersions
from backport.model.outcome import TextMerge
from backport.model.values import replace
from backport.result import HunkResult
from backport.syntax.imports import ImportedName, file_imports
from backport.syntax.source import Source, read_source
from backport.syntax.splices import Splice, spliced


def with_needed_imports(sides: FileVersions, path: str, merged: TextMerge) -> TextMerge:
    upstream, fork, data = sides.upstream, sides.fork, merged.data
    if data is None or not upstream.lexicon.indented:
        return merged
    written = b"".join(upstream.shape[upstream.span(j)] for one in sides.passages for j in range(*one.span[2:]))
    top = {index: found for index, found in file_imports(upstream).items() if upstream.statements[index].parent < 0}
    wanted = [
        entry for found in top.values() for entry in found if _uses(written, entry) and not _uses(fork.shape, entry)
    ]
    if not wanted or any(entry.name == b"*" for found in file_imports(fork).values() for entry in found):
        return merged
    result = read_source(fork.lexicon, data)
    bound = {entry.binding for found in file_imports(result).values() for entry in found}
    needed = {entry for entry in wanted if entry.binding not in bound and _uses(result.shape, entry)}
    if not needed:
        return merged
    # As a change of its own: from upstream without these imports, to upstream.
    cuts = []
    for index, found in top.items():
        span = upstream.span(index)
        cuts.append(
            Splice(span.start, span.stop, rewrite_import(upstream, index, [one for one in found if one not in needed]))
        )
    adding = FileVersions(Source(upstream.lexicon, spliced(upstream.data, cuts)), upstream, result)
    outcomes = ImportMerge(adding, adding.passages).outcomes()
    splices = [splice for outcome in outcomes for splice in outcome.splices]
    data = spliced(data, [Splice(result.offsets[one.start], result.offsets[one.end], one.text) for one in splices])
    hunks = [HunkResult(path=path, method="resolved", rule="needed-import", line=one.start + 1) for one in splices]
    return replace(merged, regions=(data,), hunks=(*merged.hunks, *hunks))


def _uses(shape: bytes, entry: ImportedName) -> bool:
    name = entry.binding
    if name == b"*" or name not in shape:
        return False
    found = re.finditer(re.escape(name) + rb"(?!\w|=[^=])", shape)
    return any(not re.fullmatch(rb"[\w.]", shape[max(one.start() - 1, 0) : one.start()]) for one in found)
