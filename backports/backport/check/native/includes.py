"""Follows `#include` within a tree. The search path is unknown, so a name stands for each file that ends in it."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec import Struct

from backport.check.context import Context, content
from backport.check.native.text import SOURCES, includes_in
from backport.model.tree import Tree

_COMPUTED_INCLUDE = re.compile(rb"^[ \t]*#[ \t]*include[ \t]+[A-Za-z_]", re.MULTILINE)
_MOST_INCLUDERS = 50


class Includes:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._visible: dict[str, dict[str, bytes] | None] = {}
        self._fitting: dict[str, list[str]] = {}
        self._included: dict[tuple[str, bool], list[str]] = {}

    def has_header(self, name: str) -> bool:
        return bool(self._ending_in(name))

    def visible_from(self, path: str) -> dict[str, bytes] | None:
        """Every file whose declarations this one may see, by path. None if that cannot be told.

        A header may rely on what its includers have included, so those count too.
        """
        if path not in self._visible:
            includers = self._with_includers(path)
            files = dict(self._reach(includers, surely=False)) if includers else {path: None}
            is_known = not any(data is None or _COMPUTED_INCLUDE.search(data) for data in files.values())
            self._visible[path] = {one: data or b"" for one, data in files.items()} if is_known else None
        return self._visible[path]

    def surely_included_by(self, path: str) -> Iterator[tuple[str, bytes]]:
        """The headers that a file includes, directly or not, by names that fit only one file. The nearest are first."""
        return ((one, data) for one, data in self._reach([path], surely=True) if data and one != path)

    def _reach(self, paths: Iterable[str], *, surely: bool) -> Iterator[tuple[str, bytes | None]]:
        waiting = list(paths)
        seen = set(waiting)
        for path in waiting:
            yield path, content(self.tree, path)
            waiting += (further := [one for one in self._included_by(path, surely=surely) if one not in seen])
            seen.update(further)

    def _included_by(self, path: str, *, surely: bool) -> list[str]:
        if (path, surely) not in self._included:
            self._included[path, surely] = list(dict.fromkeys(self._read_includes(path, surely=surely)))
        return self._included[path, surely]

    def _read_includes(self, path: str, *, surely: bool) -> Iterator[str]:
        for found in includes_in(content(self.tree, path) or b""):
            name, is_quoted = found[2].decode(errors="replace"), found[1] == b'"'
            fitting = self._ending_in(name)
            beside = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
            if is_quoted and beside in fitting:
                yield beside
            elif not surely or (len(fitting) == 1 and (is_quoted or "/" in name)):
                yield from fitting

    def _with_includers(self, path: str) -> list[str] | None:
        """The file and all that include it, directly or not. None if they are too many to follow."""
        found = [path]
        for header in found:
            for other in self.tree.search([posixpath.basename(header).removesuffix(".in")], SOURCES):
                if other not in found and header in self._included_by(other, surely=False):
                    found.append(other)
            if len(found) > _MOST_INCLUDERS:
                return None
        return found

    def _ending_in(self, name: str) -> list[str]:
        """The files with this name, and the templates from which a build would make it."""
        if name not in self._fitting:
            tail = "/" + re.sub(r"^(\.\./)+", "", posixpath.normpath(name))
            endings = (tail, f"{tail}.in", f"{tail}.src")
            named = (path for ending in endings for path in self._by_name.get(ending.rpartition("/")[2], ()))
            self._fitting[name] = [path for path in named if f"/{path}".endswith(endings)]
        return self._fitting[name]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self.tree.paths():
            paths[path.rpartition("/")[2]].append(path)
        return paths


class IncludesOfTrees(Struct, frozen=True):
    """Those of the fork before and after the change, and upstream's if it is at hand."""

    before: Includes
    after: Includes
    upstream: Includes | None

    @staticmethod
    def of(context: Context) -> IncludesOfTrees:
        upstream = Includes(context.upstream) if context.upstream else None
        return IncludesOfTrees(Includes(context.before), Includes(context.after), upstream)
