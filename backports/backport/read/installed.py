"""The distributions that an installer put into a folder such as `site-packages`, and the files that belong to each."""

from __future__ import annotations

import base64
import csv
import hashlib
import os
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from backport.model.paths import parents
from backport.model.tree import File
from backport.read.trees import read_file


def listed_hash(data: bytes, algorithm: str = "sha256") -> str:
    """A file's hash as RECORD spells it."""
    return f"{algorithm}={base64.urlsafe_b64encode(hashlib.new(algorithm, data).digest()).decode().rstrip('=')}"


def parse_row(line: bytes) -> tuple[str, str]:
    """The path and the hash in one line of RECORD. Either may be empty."""
    path, listed, *_ = *next(csv.reader([os.fsdecode(line)]), []), "", ""
    return path, listed


@dataclass(eq=False)
class Distribution:
    """`info` is its `.dist-info` folder, and `listing` the RECORD there, whose paths start beside `info`."""

    info: Path
    listing: File

    @property
    def name(self) -> str:
        """Normalised, as installers spell one name in several ways."""
        from packaging.utils import canonicalize_name

        return canonicalize_name(self.info.stem.rpartition("-")[0])

    @property
    def version(self) -> str:
        return self.info.stem.rpartition("-")[2]

    @cached_property
    def hashes(self) -> dict[str, str]:
        return dict(map(parse_row, self.listing.data.splitlines()))

    @cached_property
    def folders(self) -> set[str]:
        return {folder for path in self.hashes for folder in parents(path)}

    def has_unchanged(self, path: str) -> bool:
        """Whether the file is as RECORD says: there with the listed hash, or neither listed nor there."""
        file, listed = read_file(self.info.parent / path), self.hashes.get(path)
        if file is None or listed is None:
            return file is None and listed is None
        algorithm = listed.partition("=")[0]
        return algorithm not in hashlib.algorithms_guaranteed or listed == listed_hash(file.data, algorithm)


class Site:
    """A folder that installers write to. The target is that folder, or lies at `prefix` below it.

    The paths that its methods take and return are the target's.
    """

    def __init__(self, folder: Path, prefix: str) -> None:
        self.folder = folder
        self.prefix = prefix
        self._by_top_folder: dict[str, list[Distribution]] = {}

    @staticmethod
    def around(target: Path) -> Site:
        """A folder without distributions is a site too, as it is after the last one was uninstalled."""
        above = next((folder for folder in target.parents if folder.name in ("site-packages", "dist-packages")), None)
        if above is None or any(target.glob("*.dist-info")):
            return Site(target, "")
        return Site(above, f"{target.relative_to(above).as_posix()}/")

    @cached_property
    def _distributions(self) -> list[Distribution]:
        listings = ((info, read_file(info / "RECORD")) for info in sorted(self.folder.glob("*.dist-info")))
        return [Distribution(info, listing) for info, listing in listings if listing]

    def distributions_near(self, path: str) -> list[Distribution]:
        """Those that have files in the path's top folder, or that list the path itself."""
        top = (self.prefix + path).partition("/")[0]
        if top not in self._by_top_folder:
            # The search for bytes spares parsing the hundreds of listings in an engine's image.
            mentioning = (one for one in self._distributions if os.fsencode(top) in one.listing.data)
            self._by_top_folder[top] = _current([one for one in mentioning if top in one.hashes or top in one.folders])
        return self._by_top_folder[top]

    def distributions_listing(self, path: str) -> list[Distribution]:
        return [one for one in self.distributions_near(path) if self.prefix + path in one.hashes]

    def owners(self, paths: Collection[str]) -> dict[Distribution, list[str]]:
        """The files of one fix by the distributions that they belong to.

        A new file belongs to the one that has its nearest folder, or else to the owner of the fix's other files.
        """
        owned: dict[Distribution, list[str]] = {}
        ownerless = []
        for path in sorted(paths):
            owners = self.distributions_listing(path) or self._with_nearest_folder(path)
            ownerless += [] if owners else [path]
            for owner in owners:
                owned.setdefault(owner, []).append(path)
        next(iter(owned.values()), []).extend(ownerless)
        return owned

    def _with_nearest_folder(self, path: str) -> list[Distribution]:
        """Where several share the folder, as a plug-in does with its engine, the largest of them."""
        for folder in sorted(parents(self.prefix + path), key=len, reverse=True):
            if sharing := [one for one in self.distributions_near(path) if folder in one.folders]:
                return [max(sharing, key=lambda one: len(one.hashes))]
        return []

    def has_as_installed(self, paths: Collection[str]) -> bool:
        """Whether nothing has changed these files behind the back of their RECORD."""
        owned = self.owners(paths).items()
        return all(owner.has_unchanged(self.prefix + path) for owner, own_paths in owned for path in own_paths)


def _current(distributions: list[Distribution]) -> list[Distribution]:
    """One of each name. `pip install --target` leaves the old `.dist-info` behind, so the files have to decide."""
    by_name: dict[str, list[Distribution]] = {}
    for one in distributions:
        by_name.setdefault(one.name, []).append(one)
    return [namesakes[0] if len(namesakes) == 1 else max(namesakes, key=_fit) for namesakes in by_name.values()]


def _fit(distribution: Distribution) -> tuple[int, float]:
    """Fewer changed files are better, and then a later installation."""
    changed = sum(not distribution.has_unchanged(path) for path in distribution.hashes if path.endswith(".py"))
    return -changed, distribution.info.stat().st_mtime
