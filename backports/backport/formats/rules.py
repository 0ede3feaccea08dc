"""The `rules` section of an adapter: how to rewrite an upstream change for a fork."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from backport.formats.common import Probe, RelativePath, Stored

Identifier = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$(?!\n)", description="an identifier")]
Identifiers = Annotated[tuple[Identifier, ...], Meta(min_length=1)]
Module = Annotated[
    str,
    Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z_][A-Za-z0-9_]*)*$(?!\n)", description="a module's dotted name"),
]
Position = Annotated[int, Meta(ge=1)]


class Rule(Stored, frozen=True, kw_only=True):
    """A rule applies where the adapter has these `conventions` and the probes of `when` hold.

    `files` are paths, folders or globs from the packages' root, upstream's or the fork's. None means every file.
    """

    files: tuple[RelativePath, ...] = ()
    conventions: dict[str, str] = {}
    when: tuple[Probe, ...] = ()


class PathRule(Rule, frozen=True, kw_only=True):
    """A file or folder that the fork keeps elsewhere. Imports of it follow."""

    upstream: RelativePath
    fork: RelativePath


class ImportRule(Rule, frozen=True, kw_only=True):
    """A module that the fork calls otherwise, or, with `names`, those of its names that the fork has elsewhere."""

    upstream: Module
    fork: Module
    names: tuple[Identifier, ...] = ()


class SymbolRule(Rule, frozen=True, kw_only=True):
    """A name or attribute that the fork spells otherwise."""

    upstream: Identifier
    fork: Identifier


class KeywordRule(Rule, frozen=True, kw_only=True):
    """A parameter of these `functions` that the fork spells otherwise."""

    functions: Identifiers
    upstream: Identifier
    fork: Identifier


class Padding(Stored, frozen=True, kw_only=True):
    """The index that marks a padded row, the constant that names it, and the keyword that passes it."""

    value: Annotated[int, Meta(ge=-1, le=0)]
    constant: Identifier
    keyword: Identifier | None = None


class PaddingRule(Rule, frozen=True, kw_only=True):
    """`indices` are the variables that hold such an index, as names or globs."""

    upstream: Padding
    fork: Padding
    indices: tuple[Annotated[str, Meta(pattern=r"^[A-Za-z0-9_*?]+$(?!\n)")], ...] = ()

    def __post_init__(self) -> None:
        if not self.files:
            raise ValueError("a padding rule needs `files`: elsewhere the same constant may mean something else")


class Gap(Stored, frozen=True, kw_only=True):
    """Upstream has this many items, and the fork lacks the one at `missing`, counted from 1."""

    upstream: Annotated[int, Meta(ge=3)]
    missing: Position

    def __post_init__(self) -> None:
        if self.missing > self.upstream:
            raise ValueError("`missing` lies beyond upstream's items")


class OutputRule(Rule, frozen=True, kw_only=True):
    """`functions` return one value fewer in the fork.

    `names` are the variables, parameters and fields that hold it. `passed_to` are further functions, kernels and
    classes that take it upstream and do without it in the fork. `arguments` finds its buffer among the positional
    arguments of `functions`, whatever it is called.
    """

    functions: Identifiers
    outputs: Gap
    names: Identifiers
    arguments: Gap | None = None
    passed_to: tuple[Identifier, ...] = ()


class Rules(Stored, frozen=True, kw_only=True):
    """`formats` are the endings of the files that the adapter's formatter takes. The default is `.py`."""

    paths: tuple[PathRule, ...] = ()
    imports: tuple[ImportRule, ...] = ()
    symbols: tuple[SymbolRule, ...] = ()
    keywords: tuple[KeywordRule, ...] = ()
    padding: tuple[PaddingRule, ...] = ()
    outputs: tuple[OutputRule, ...] = ()
    formats: tuple[str, ...] = ()

    def over(self, inherited: Rules) -> Rules:
        """These rules, and after them those of the adapter that is extended."""
        return Rules(**{name: getattr(self, name) + getattr(inherited, name) for name in self.__struct_fields__})
