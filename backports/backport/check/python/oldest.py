"""Reads the oldest Python that a tree says it supports. None of the project's code runs."""

from __future__ import annotations

import ast
import configparser
import contextlib
import email
import posixpath
import re
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from backport.check.context import content
from backport.model.tree import Tree
from backport.syntax.python_ast import PARSE_ERRORS, parse_quietly

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_UNREADABLE = (*PARSE_ERRORS, configparser.Error, AttributeError, TypeError)


class OldestPython(NamedTuple):
    """Python 3.`minor`, as the file `declared_in` has it."""

    minor: int
    declared_in: str


def oldest_python(tree: Tree, path: str) -> OldestPython | None:
    """By the nearest project around this file, or by the wheel that installed it. None if neither says."""
    for source, read in _declaring_files(tree, path):
        with contextlib.suppress(*_UNREADABLE):
            if (data := content(tree, source)) and (required := read(data.decode("utf-8-sig"))):
                return OldestPython(_first_allowed_minor(SpecifierSet(required)), source)
    return None


def _first_allowed_minor(allowed: SpecifierSet) -> int:
    """Raises ValueError if no Python 3 is allowed."""
    return min(minor for minor in range(30) if any(allowed.contains(f"3.{minor}.{patch}") for patch in range(30)))


def _declaring_files(tree: Tree, path: str) -> Iterator[tuple[str, Callable[[str], str | None]]]:
    folder = path
    while folder:
        folder = posixpath.dirname(folder)
        yield posixpath.join(folder, "pyproject.toml"), _from_pyproject
        yield posixpath.join(folder, "setup.cfg"), _from_setup_cfg
        yield posixpath.join(folder, "setup.py"), _from_setup_py
        yield posixpath.join(folder, "PKG-INFO"), _from_metadata
    top = path.partition("/")[0].encode()
    for record in (one for one in tree.paths() if one.endswith(".dist-info/RECORD") and one.count("/") == 1):
        if re.search(rb"(?m)^%b[/,]" % re.escape(top), content(tree, record) or b""):
            yield posixpath.join(posixpath.dirname(record), "METADATA"), _from_metadata


def _from_pyproject(text: str) -> str | None:
    settings = tomllib.loads(text)
    poetry = settings.get("tool", {}).get("poetry", {}).get("dependencies", {}).get("python", "")
    return settings.get("project", {}).get("requires-python") or re.sub(r"^[\^~](?!=)", ">=", poetry)


def _from_setup_cfg(text: str) -> str | None:
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    return parser.get("options", "python_requires", fallback=None)


def _from_setup_py(text: str) -> str | None:
    """Only a literal counts."""
    for node in ast.walk(parse_quietly(text)):
        if isinstance(node, ast.keyword) and node.arg == "python_requires":
            return str(ast.literal_eval(node.value))
    return None


def _from_metadata(text: str) -> str | None:
    return email.message_from_string(text).get("Requires-Python")
