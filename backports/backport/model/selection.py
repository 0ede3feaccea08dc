"""Which of upstream's files a change is carried to."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from backport.model import globs
from backport.model.change import Change, FileChange
from backport.model.roles import is_product

_NEVER_PACKAGED = re.compile(r"(tests?|docs?|docs_\w+|examples|benchmarks?|\.[^/]+)/.*|[^/]*\.(md|rst)|test_[^/]*\.py")
_SELDOM_PACKAGED = re.compile(r"(.*/)?(tests?|docs?)/.*|.*\.(md|rst)")


@dataclass(frozen=True)
class Selection:
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def names(self, path: str) -> bool:
        """Whether `--include` asks for this path."""
        return path in self.include or any(globs.selects(pattern, path) for pattern in self.include)

    def takes(self, path: str) -> bool:
        excluded = any(globs.selects(pattern, path) for pattern in self.exclude)
        return not excluded and (not self.include or self.names(path))


def select(changes: Iterable[Change], takes: Callable[[FileChange], bool]) -> tuple[list[Change], list[str]]:
    """The changes with only the files that are taken, and the paths of the others."""
    kept, left_out = [], set()
    for change in changes:
        taken = [takes(file) for file in change.files]
        left_out |= {file.path for file, take in zip(change.files, taken, strict=True) if not take}
        if files := tuple(file for file, take in zip(change.files, taken, strict=True) if take):
            kept.append(replace(change, files=files))
    return kept, sorted(left_out)


def is_left_out_of_wheels(path: str, installed: bool) -> bool:
    """Tests, docs and the like. Inside a package they count as code if the wheel has `installed` them."""
    return bool(_NEVER_PACKAGED.fullmatch(path) or (not installed and _SELDOM_PACKAGED.fullmatch(path)))


def code_among(paths: Iterable[str]) -> list[str]:
    """The files that bear on what the product does. A fix that was carried without one of those is partial."""
    return [path for path in paths if is_product(path) and not _NEVER_PACKAGED.fullmatch(path)]
