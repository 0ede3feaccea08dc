"""Finds a tree's modules by their dotted names."""

from __future__ import annotations

import posixpath
from functools import cached_property

from msgspec import Struct

from backport.check.context import content
from backport.check.python.cache import module_of
from backport.check.python.scopes import Module
from backport.errors import BackportError
from backport.model.tree import Tree

_USUAL_ROOTS = ("", "src", "python", "lib")


class Location(Struct, frozen=True):
    """Where a module of the tree is, or would be: its path without `.py` or `/__init__.py`."""

    stem: str

    def child(self, name: str) -> Location:
        return Location(posixpath.join(self.stem, *name.split(".")) if name else self.stem)


class Project:
    """The Python modules of a tree.

    `packages` are the tree's own, if known. In `site-packages` they keep the libraries beside them out.
    """

    def __init__(self, tree: Tree, root: str = "", packages: tuple[str, ...] = ()) -> None:
        self.tree = tree
        self.root = root
        self.packages = packages
        self._tops: dict[tuple[str, str], Location | None] = {}

    def module(self, path: str) -> Module | None:
        """The parsed file, or None if it is missing or does not parse."""
        data = content(self.tree, path)
        module = None if data is None else module_of(path, data)
        return module if module and module.source.tree else None

    def source_of(self, location: Location) -> str | None:
        candidates = (posixpath.join(location.stem, "__init__.py"), f"{location.stem}.py")
        return next((path for path in candidates if self._has_file(path)), None)

    def exists(self, location: Location) -> bool:
        """Whether the module is there: as source, as a folder, or as a file to be built, such as `name.pyx`."""
        return self.source_of(location) is not None or location.stem in self._stems

    def locate(self, name: str, level: int, importer: str) -> Location | None:
        """Where an import leads from the file `importer`. None for a module from outside the tree."""
        if level:
            folders = importer.split("/")[:-level]
            return Location("/".join(folders)).child(name) if level <= importer.count("/") + 1 else None
        top, _, rest = name.partition(".")
        key = (top, posixpath.dirname(importer))
        if key not in self._tops:
            self._tops[key] = self._top(*key)
        found = self._tops[key]
        return found and found.child(rest)

    def _top(self, name: str, folder: str) -> Location | None:
        """Where a top-level package or module is, as seen from a file in `folder`."""
        parts = folder.split("/") if folder else []
        folders = ["/".join(parts[:count]) for count in range(len(parts) + 1)]
        # The folders above the outermost package are where an import can start.
        inside = (index for index, path in enumerate(folders) if path and self._has_file(f"{path}/__init__.py"))
        outermost = next(inside, len(folders))
        for root in dict.fromkeys([self.root, *folders[:outermost], *_USUAL_ROOTS]):
            location = Location(posixpath.join(root, name))
            is_around = location.stem in folders
            if self.packages and root == self.root and name not in self.packages and not is_around:
                continue
            if self.source_of(location) or (is_around and root in _USUAL_ROOTS and outermost == len(folders)):
                return location
            if name in self.packages and root == self.root and location.stem in self._stems:
                return location
        return None

    def _has_file(self, path: str) -> bool:
        try:
            return self.tree.read(path) is not None
        except BackportError:
            return True

    @cached_property
    def _stems(self) -> set[str]:
        stems = {""}
        for path in self.tree.paths():
            folder, slash, name = path.rpartition("/")
            stems.add(folder + slash + name.partition(".")[0])
            while folder not in stems:
                stems.add(folder)
                folder = folder.rpartition("/")[0]
        return stems
