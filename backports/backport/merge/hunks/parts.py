"""Splits a hunk where its context passes from one definition into the next, and names each part's definition."""

from __future__ import annotations

import re

from backport.model.change import Hunk
from backport.model.values import replace

_Lines = list[tuple[str, bytes]]

_DOTTED = re.compile(r"\w+(?:\.~?\w+)*")
_PYTHON_DEFINITION = re.compile(rb"(\s*)(?:async\s+)?(def|class)\s+(\w+)")
_NATIVE_DEFINITION = re.compile(rb"(?:\w[^(=]*?)?\b(?!__)([\w:~]+)\s*\([^;]*$")


def split_by_definition(hunk: Hunk, is_python: bool) -> list[Hunk]:
    """Returns a hunk for each definition that changes, without the context that belongs to its neighbours.

    Each has the dotted name of its definition as its heading, or no heading if the hunk does not tell the name.
    """
    is_dotted = _DOTTED.fullmatch(hunk.heading) is not None  # This tool's headings name the first change's place.
    name = "" if is_dotted else _name_from(hunk.heading.encode(), "", is_python)
    parts: list[Hunk] = []
    start = hunk.new_start
    for number, lines in enumerate(_split(hunk, is_python)):
        old = [line for tag, line in lines if tag != "+" and line.strip() and not line.lstrip().startswith(b"@")]
        if old and (number or not old[0][:1].isspace() or _PYTHON_DEFINITION.match(old[0])):
            name = _name_from(old[0], name, is_python)
        if any(tag != " " for tag, _ in lines):
            name = hunk.heading if is_dotted and not parts else name
            parts.append(replace(hunk, lines=tuple(lines), heading=name, new_start=start))
        start += sum(tag != "-" for tag, _ in lines)
    return parts


def _split(hunk: Hunk, is_python: bool) -> list[_Lines]:
    parts: list[_Lines] = [[]]
    previous_tag, last_filled = "", b""
    for tag, line in hunk.lines:
        if tag == previous_tag == " " and _begins_definition(line, last_filled, is_python):
            parts.append([])
        parts[-1].append((tag, line))
        previous_tag, last_filled = tag, line if line.strip() else last_filled
    return parts


def _begins_definition(line: bytes, above: bytes, is_python: bool) -> bool:
    """Whether a line begins a definition, or is the first after one. `above` is the last line that is not blank."""
    if not line.strip() or line.startswith((b"el", b"except", b"finally")) or above.lstrip().startswith(b"@"):
        return False
    if not is_python:
        return above.rstrip() in (b"}", b"};")
    leaves_body = line[:1].isalpha() and above[:1].isspace()
    return leaves_body or line.lstrip().startswith(b"@") or _PYTHON_DEFINITION.match(line) is not None


def _name_from(line: bytes, previous: str, is_python: bool) -> str:
    """Returns the name that a line defines. A method belongs to the class of the `previous` definition."""
    if not is_python:
        found = _NATIVE_DEFINITION.match(line)
        return found[1].decode().replace("::", ".") if found else ""
    if (found := _PYTHON_DEFINITION.match(line)) is None:
        return ""
    owner = previous.partition(".")[0]
    if found[1] and not owner:
        return ""
    return f"{owner}.{found[3].decode()}" if found[1] else found[3].decode()


def defined_names(hunk: Hunk, is_python: bool) -> set[str]:
    """Returns the short names of all the definitions whose first line the hunk shows."""
    return {
        _name_from(line.lstrip() if is_python else line, "", is_python).rpartition(".")[2] for _, line in hunk.lines
    }
