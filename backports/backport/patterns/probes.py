"""Answers questions about a tree's source without running it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator

from backport.formats.common import Probe
from backport.model import globs
from backport.model.tree import SYMLINK, Tree
from backport.patterns.model import SearchArea


def areas(files: Iterable[str], scope: str | None, tree: Tree, root: str = "") -> Iterator[SearchArea]:
    """Each definition of this name in these files, or without a name each whole file."""
    patterns = [posixpath.join(root, pattern) for pattern in files]
    for path in dict.fromkeys(path for pattern in patterns for path in _expand(pattern, tree)):
        file = tree.read(path)
        if file is None or file.mode == SYMLINK:
            continue
        if scope is None:
            yield SearchArea(path, file.data, (0, len(file.data)))
        elif scope.replace("::", ".").rpartition(".")[2].encode() in file.data:
            from backport.syntax.outline import outline

            named = (found for found in outline(path, file.data) if found.name == scope.replace("::", "."))
            yield from (SearchArea(path, file.data, (found.start_byte, found.end_byte)) for found in named)


def _expand(pattern: str, tree: Tree) -> list[str]:
    return [path for path in tree.paths() if globs.matches(pattern, path)] if globs.is_glob(pattern) else [pattern]


def holds(probes: Iterable[Probe], tree: Tree, root: str = "") -> bool:
    """Whether all the probes hold. Raises `Undecidable` where a file cannot be parsed."""
    return all(
        any(_fits(probe, area) for area in areas(probe.files, probe.scope, tree, root)) != probe.absent
        for probe in probes
    )


def _fits(probe: Probe, area: SearchArea) -> bool:
    if probe.text is not None and not _has_word(area, probe.text.encode()):
        return False
    if probe.matches is None:
        return True
    from backport.patterns.pattern import parse_pattern

    return bool(parse_pattern(probe.matches, area.path).find(area))


def _has_word(area: SearchArea, word: bytes) -> bool:
    # The look-behind comes last, so that the search can skip ahead to the word.
    before = rb"(?<!\w%b)" % re.escape(word) if re.match(rb"\w", word) else b""
    after = rb"(?!\w)" if re.match(rb"\w", word[-1:]) else b""
    return re.compile(re.escape(word) + before + after).search(area.data, *area.span) is not None
