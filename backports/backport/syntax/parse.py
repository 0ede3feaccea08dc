"""Syntax trees from tree-sitter. It accepts broken Python indentation and rejects much real CUDA: trust it loosely."""

from __future__ import annotations

import functools
import importlib

import tree_sitter

from backport.syntax.languages import Language


@functools.cache
def grammar(language: Language) -> tree_sitter.Language:
    return tree_sitter.Language(importlib.import_module(language.grammar).language())


@functools.lru_cache(maxsize=8)
def parse(language: Language, data: bytes) -> tree_sitter.Tree:
    return tree_sitter.Parser(grammar(language)).parse(data)
