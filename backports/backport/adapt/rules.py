"""The rules that rewrite code, in one form and in the order that they run."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator

from msgspec import Struct

from backport.adapt.code import Code, Rewrite
from backport.adapt.imports import rewrite_import
from backport.adapt.outputs import rewrite_outputs
from backport.adapt.padding import index_pattern, rewrite_padding
from backport.adapt.paths import moved_modules
from backport.adapt.renames import rewrite_keyword, rewrite_symbol
from backport.formats.rules import Rule
from backport.model.adapter import Adapter
from backport.model.tree import Tree


class Rewriter(Struct, frozen=True):
    """One rule, ready to run.

    It concerns only text that matches the regular expression `words`, so other text needs no parsing.
    """

    name: str
    rule: Rule
    words: str
    rewrite: Callable[[Code], Rewrite]
    changes_meaning: bool = False

    def concerns(self, data: bytes) -> bool:
        return re.search(self.words.encode(), data) is not None


def rewriters(adapter: Adapter, tree: Tree) -> Iterator[Rewriter]:
    """The adapter's rules in order. They name upstream's functions and modules, so symbols are renamed last."""
    rules, bind = adapter.rules, functools.partial
    for outputs in rules.outputs:
        yield Rewriter(
            "output-arity", outputs, "|".join(outputs.names + outputs.functions), bind(rewrite_outputs, outputs)
        )
    for padding in rules.padding:
        words = [padding.upstream.constant, padding.upstream.keyword, rf"\b(?:{index_pattern(padding)})"]
        yield Rewriter("padding", padding, "|".join(filter(None, words)), bind(rewrite_padding, padding), True)
    for keyword in rules.keywords:
        yield Rewriter("keyword-rename", keyword, keyword.upstream, bind(rewrite_keyword, keyword))
    for module in (*rules.imports, *moved_modules(adapter, tree)):
        package, _, last = map(re.escape, module.upstream.rpartition("."))
        words_of = rf"{re.escape(module.upstream)}|from {package} +import (?:\([^)]*|.*)\b{last}\b"
        yield Rewriter("import-map", module, words_of, bind(rewrite_import, module))
    for symbol in rules.symbols:
        yield Rewriter("symbol-map", symbol, symbol.upstream, bind(rewrite_symbol, symbol))
