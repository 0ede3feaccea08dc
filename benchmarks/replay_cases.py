"""Backports that maintainers made, and whether another result has the same code."""

from __future__ import annotations

import ast
import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

_HAS_DOCSTRING = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
SUFFIXES = {".py", ".c", ".cc", ".cpp", ".h", ".hpp", ".cu", ".cuh"}
_PICKED = re.compile(r"cherry picked from commit ([0-9a-f]{40,64})")
_C_PARTS = re.compile(rb"""//.*|/\*(?s:.*?)\*/|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)+'|\w+|\S""")


@dataclass(frozen=True)
class Case:
    """`upstream` went onto `base`, and the maintainer committed `human`."""

    name: str
    clone: Path
    upstream: str
    base: str
    human: str


def git(folder: Path, *arguments: str, stdin: bytes = b"", check: bool = True) -> bytes:
    return subprocess.run(["git", "-C", folder, *arguments], input=stdin, capture_output=True, check=check).stdout


def listed(file: Path, clones: Path) -> Iterator[Case]:
    """From JSON lines with `repo`, `upstream`, `base` and `human`."""
    for row in map(json.loads, file.read_text().splitlines()):
        owner, _, name = row["repo"].rpartition("/")
        places = (clones / place for place in (row["repo"], name, f"{owner}+{name}/repo"))
        clone = next((place for place in places if place.is_dir()), None)
        if clone is None:
            raise SystemExit(f"{clones} has no clone of {row['repo']}")
        yield Case(f"{name}-{row['human'][:10]}", clone, row["upstream"], row["base"], row["human"])


def picked(clone: Path, revision: str) -> Iterator[Case]:
    """The commits of a branch that say which commit they were picked from, if the clone has that one."""
    log = git(clone, "log", "-z", "--no-merges", "--grep=cherry picked from", "--format=%H %P %B", revision)
    for entry in log.decode(errors="replace").split("\0")[:-1]:
        human, base, _ = entry.split(" ", 2)
        origins = _PICKED.findall(entry)
        if base and len(origins) == 1 and git(clone, "rev-parse", "-q", "--verify", f"{origins[0]}^", check=False):
            yield Case(f"{clone.resolve().name}-{human[:10]}", clone, origins[0], base, human)


def sources(folder: Path, old: str, new: str) -> list[str]:
    """The source files, tests aside, that differ between two trees."""
    paths = git(folder, "diff-tree", "-r", "-z", "--name-only", old, new).decode().split("\0")[:-1]
    return [path for path in paths if PurePosixPath(path).suffix in SUFFIXES and not _is_test(PurePosixPath(path))]


def _is_test(path: PurePosixPath) -> bool:
    folders = path.parts[:-1]
    if any(
        one in ("test", "tests") or one.startswith("tests_") or one.endswith(("_test", "_tests")) for one in folders
    ):
        return True
    return path.name == "conftest.py" or path.stem.startswith("test_") or path.stem.endswith(("_test", "_tests"))


def same_code(folder: Path, one: str, other: str) -> bool:
    """Whether two trees have the same sources, apart from layout, comments and docstrings."""
    for path in sources(folder, one, other):
        found = [
            subprocess.run(["git", "-C", folder, "cat-file", "blob", f"{tree}:{path}"], capture_output=True)
            for tree in (one, other)
        ]
        read = _python if path.endswith(".py") else _native
        if any(done.returncode for done in found) or read(found[0].stdout) != read(found[1].stdout):
            return False
    return True


def _python(data: bytes) -> str | bytes:
    try:
        module = ast.parse(data)
    except (SyntaxError, ValueError):
        return data
    for node in ast.walk(module):
        if isinstance(node, _HAS_DOCSTRING) and ast.get_docstring(node) is not None:
            node.body = node.body[1:]
    return ast.dump(module)


def _native(data: bytes) -> list[bytes]:
    return [part for part in _C_PARTS.findall(data.replace(b"\\\n", b"")) if not part.startswith((b"//", b"/*"))]
