"""Packages that the fork has under another name, as its imports show."""

from __future__ import annotations

import re

from backport.syntax.imports import ImportedName, file_imports
from backport.syntax.source import Source, read_source
from backport.syntax.splices import Splice, spliced

_FROM = re.compile(rb"\s*from\s+")


def in_fork_modules(base: Source, upstream: Source, fork: Source) -> tuple[Source, Source]:
    """The base and upstream, importing from the fork's packages. No line moves.

    It takes a module that kept its name inside the package, a fork that never imports from the old package, and an
    upstream that never imports from the new one.
    """
    if not base.lexicon.indented:
        return base, upstream
    old, new, own = ({one for found in file_imports(side).values() for one in found} for side in (base, upstream, fork))
    homes = {one.name: one.module for one in own - old if one.module}
    witnesses: dict[tuple[bytes, bytes], set[bytes]] = {}
    for one in old - own:
        if one.module and one.name in homes:
            witnesses.setdefault(_prefixes(one.module, homes[one.name]), set()).add(one.module)
    for (theirs, ours), modules in sorted(witnesses.items()):
        if (
            modules != {theirs}
            and theirs.strip(b".")
            and not _imports_from(own, theirs)
            and not _imports_from(old | new, ours)
        ):
            base, upstream = _renamed(base, theirs, ours), _renamed(upstream, theirs, ours)
    return base, upstream


def _prefixes(theirs: bytes, ours: bytes) -> tuple[bytes, bytes]:
    left, right = theirs.split(b"."), ours.split(b".")
    while len(left) > 1 < len(right) and left[-1] == right[-1]:
        del left[-1], right[-1]
    return b".".join(left), b".".join(right)


def _imports_from(entries: set[ImportedName], package: bytes) -> bool:
    return any((entry.module + b".").startswith(package + b".") for entry in entries)


def _renamed(source: Source, theirs: bytes, ours: bytes) -> Source:
    splices = []
    for index, entries in file_imports(source).items():
        if _imports_from(set(entries), theirs) and (found := _FROM.match(source.code, source.span(index).start)):
            splices.append(Splice(found.end(), found.end() + len(theirs), ours))
    return read_source(source.lexicon, spliced(source.data, splices))
