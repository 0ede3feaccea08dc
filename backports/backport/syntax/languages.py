"""The programming languages that are merged statement by statement, as data.

Rust, YAML and the others that are merged by lines within their blocks are in `blocks/languages.py`.
"""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

Family = Literal["python", "c"]


class Language(Struct, frozen=True):
    """`grammar` is the module of the tree-sitter grammar, and `definitions` are its nodes that define a name.

    The languages of one `family` share their tokens and static checks, and can use each other's definitions.
    Where a language `has_macros`, the grammar misses some definitions, because it expands no macro.
    """

    name: str
    family: Family
    suffixes: tuple[str, ...]
    grammar: str
    definitions: frozenset[str]
    has_macros: bool


_PYTHON_DEFINITIONS = frozenset({"function_definition", "class_definition"})
_C_DEFINITIONS = frozenset({"function_definition", "class_specifier", "struct_specifier", "union_specifier"})
_CPP_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx")

PYTHON = Language("python", "python", (".py", ".pyi"), "tree_sitter_python", _PYTHON_DEFINITIONS, has_macros=False)
CPP = Language("c++", "c", _CPP_SUFFIXES, "tree_sitter_cpp", _C_DEFINITIONS, has_macros=True)
CUDA = Language("cuda", "c", (".cu", ".cuh", ".hip"), "tree_sitter_cuda", _C_DEFINITIONS, has_macros=True)

LANGUAGES = (PYTHON, CPP, CUDA)


def language_of(path: str) -> Language | None:
    """The language of a Python or C-like source file, and None for any other file."""
    return next((language for language in LANGUAGES if path.endswith(language.suffixes)), None)


def family_of(path: str) -> Family | None:
    language = language_of(path)
    return language.family if language else None


def suffixes_of(family: Family | None) -> tuple[str, ...]:
    """The endings of all files in the languages of a family."""
    return tuple(suffix for language in LANGUAGES if language.family == family for suffix in language.suffixes)
