"""Which of upstream's files a change is carried to."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from msgspec import Struct

from backport.model import globs
from backport.model.change import Change, FileChange
from backport.model.roles import is_product
from backport.model.values import replace

_NEVER_PACKAGED = re.compile(r"(tests?|docs?|docs_\w+|examples|benchmarks?|\.[^/]+)/.*|[^/]*\.(md|rst)|test_[^/]*\.py")
_SELDOM_PACKAGED = re.compile(r"(.*/)?(tests?|docs?)/.*|.*\.(md|rst)")
# A project starts at the top, in `python/`, or in a folder such as `engine-kernel/`, whose name no package can have.
_BUILD_FILE = re.compile(
    r"""
    (.*/)? ( (Docker|Container)file(\.[^/]+)? | [^/]+\.[Dd]ockerfile | CMakeLists\.txt | [^/]+\.cmake | Makefile
           | pyproject[^/]*\.toml | setup\.cfg | MANIFEST\.in | requirements[^/]*\.(txt|in) )
    | (python/ | [^/]+-[^/]+/)?
           ( (docker|scripts|tools|cmake|requirements|ci|benchmarks?|examples)/.* | setup\w*\.py | [^/]+\.sh | \.[^/]+
           | LICENSE[^/]* | NOTICE[^/]* | CODEOWNERS | (mkdocs|codecov)\.ya?ml | (tox|pytest|mypy)\.ini | uv\.lock )
    """,
    re.VERBOSE,
)
_COMPILED_SOURCE = re.compile(r"\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inl|cu|cuh|hip|mu|m|mm|metal|sycl|rs|go|pyx|pxd)$")


class Selection(Struct, frozen=True):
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


def is_never_packaged(path: str) -> bool:
    """Whether the file is among a repository's tests, docs, examples, benchmarks or settings."""
    return _NEVER_PACKAGED.fullmatch(path) is not None


def is_seldom_packaged(path: str) -> bool:
    """Whether the file is a test or a document further down, which some wheels ship."""
    return _SELDOM_PACKAGED.fullmatch(path) is not None


def is_build_file(path: str) -> bool:
    """Whether the file serves to build, package or maintain the project, and is no part of what runs."""
    return _BUILD_FILE.fullmatch(path) is not None


def is_compiled_source(path: str) -> bool:
    return _COMPILED_SOURCE.search(path) is not None


def worth_naming(paths: Iterable[str]) -> list[str]:
    """The left-out files that a reader should hear of: code and build files, and not tests or docs."""
    return [path for path in paths if is_product(path) and not is_never_packaged(path)]


def code_among(paths: Iterable[str]) -> list[str]:
    """The files that bear on what the product does. A fix that was carried without one of those is partial."""
    return [path for path in worth_naming(paths) if not is_build_file(path)]
