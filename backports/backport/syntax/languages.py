"""Languages as data: which files they cover, their grammar, and which nodes define a name."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Language:
    name: str
    suffixes: tuple[str, ...]
    grammar: str
    definitions: frozenset[str]


_C_DEFINITIONS = frozenset({"function_definition", "class_specifier", "struct_specifier", "union_specifier"})

PYTHON = Language(
    "python", (".py", ".pyi"), "tree_sitter_python", frozenset({"function_definition", "class_definition"})
)
CPP = Language("c++", (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx"), "tree_sitter_cpp", _C_DEFINITIONS)
CUDA = Language("cuda", (".cu", ".cuh", ".hip"), "tree_sitter_cuda", _C_DEFINITIONS)


LANGUAGES = (PYTHON, CPP, CUDA)


def language_of(path: str) -> Language | None:
    return next((language for language in LANGUAGES if path.endswith(language.suffixes)), None)
