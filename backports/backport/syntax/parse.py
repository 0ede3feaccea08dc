"""Syntax trees from tree-sitter. It accepts broken Python indentation and rejects much real CUDA: trust it loosely."""

from __future__ import annotations

import functools
import importlib

import tree_sitter

from backport.syntax.kept import kept_by_content
from backport.syntax.languages import Language


@functools.cache
def load_grammar(module: str) -> tree_sitter.Language:
    return tree_sitter.Language(importlib.import_module(module).language())


@functools.cache
def compile_query(module: str, source: str) -> tree_sitter.Query:
    return tree_sitter.Query(load_grammar(module), source)


@kept_by_content(bytes_per_byte=30, at_least=1)
def parse(language: Language, data: bytes) -> tree_sitter.Tree:
    return parse_with(language.grammar, data)


def parse_with(module: str, data: bytes) -> tree_sitter.Tree:
    return tree_sitter.Parser(load_grammar(module)).parse(data)
