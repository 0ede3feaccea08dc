"""Finds names that the fork declares, but not where the result can see them: in a header it lacks, or further down."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

from backport.check.context import Context, Touched
from backport.check.native.includes import IncludesOfTrees
from backport.check.native.scopes import functions_of, place_at, places_of
from backport.check.native.text import (
    MOST_WORDS,
    WORD,
    code_of,
    declares_at,
    includes_in,
    introduces,
    line_around,
    mentions,
    offsets_of,
    qualifier_at,
)
from backport.result import Problem
from backport.syntax.tokens import C_LEXICON


def names_out_of_reach(file: Touched, includes: IncludesOfTrees, context: Context) -> Iterator[Problem]:
    """A name counts only if a working version of the file gets it from the project, and so not from a library."""
    old, new = file.old or b"", file.new or b""
    drops_include = not {one[2] for one in includes_in(old)} <= {one[2] for one in includes_in(new)}
    if not (drops_include or file.upstream_new):
        return
    for word, line in islice(_first_uses(file, everywhere=drops_include), MOST_WORDS):
        is_upstreams_own = _is_declared_first(file.path, file.upstream_new or b"", word)
        if not (drops_include or is_upstreams_own) and mentions(old, word):
            continue  # The file could see this name before, and has lost no header.
        if any(mentions(data, word) for _, data in includes.after.surely_included_by(file.path)):
            continue
        theirs = includes.upstream.surely_included_by(context.upstream_path(file.path)) if includes.upstream else ()
        before = includes.before.surely_included_by(file.old_path) if drops_include else ()
        if is_upstreams_own:
            is_below = any(_is_global_declaration(file.path, new, word, at) for at in offsets_of(new, word))
            why = "is used before its declaration" if is_below else "is declared in no header that this file includes"
        elif header := _declaring_header(theirs, word):
            why = f"is declared in no header that this file includes; upstream gets it from {header}"
        elif not mentions(file.upstream_new or b"", word) and (header := _declaring_header(before, word)):
            why = f"is still used, and the change takes away the include that brought it from {header}"
        else:
            continue
        visible = includes.after.visible_from(file.path)
        if visible is not None and not any(mentions(visible[path], word) for path in visible if path != file.path):
            kind = "missing-identifier" if line in file.written_lines else "still-used"
            yield Problem(kind=kind, message=f"`{word}` {why}", path=file.path, line=line, symbol=word)


def _first_uses(file: Touched, *, everywhere: bool) -> Iterator[tuple[str, int]]:
    """The names whose first mention in the file is a use, with its line. It is a written one, unless `everywhere`."""
    new = file.new or b""
    code, seen = code_of(new), set()
    lines = enumerate(code.split(b"\n"), 1)
    written = {word for number, text in lines if number in file.written_lines for word in WORD.findall(text)}
    for found in WORD.finditer(code):
        if found[0] in seen or not (everywhere or found[0] in written):
            continue
        seen.add(found[0])
        word, offset = found[0].decode(), found.start()
        line, text = code.count(b"\n", 0, offset) + 1, line_around(code, offset)
        if not (everywhere or line in file.written_lines) or text.lstrip().startswith(b"#"):
            continue
        qualifier = qualifier_at(code, offset)
        if qualifier.is_access or qualifier.is_library or not C_LEXICON.is_name(found[0]):
            continue
        if declares_at(new, word, offset) or place_at(file.path, new, offset) == "directive":
            continue
        functions = (one for one in functions_of(file.path, new) if offset in range(*one.node.byte_range))
        if not any(word in one.reach_of_locals for one in functions) and not _is_member(file.path, new, word):
            yield word, line


def _is_member(path: str, data: bytes, word: str) -> bool:
    """A class may use its members before it declares them."""
    return "member" in places_of(path, data, word) and introduces(data, word)


def _is_declared_first(path: str, data: bytes, word: str) -> bool:
    first = next(offsets_of(data, word), None)
    return first is not None and _is_global_declaration(path, data, word, first)


def _declaring_header(headers: Iterable[tuple[str, bytes]], word: str) -> str | None:
    for path, data in headers:
        if any(_is_global_declaration(path, data, word, offset) for offset in offsets_of(data, word)):
            return path
    return None


def _is_global_declaration(path: str, data: bytes, word: str, offset: int) -> bool:
    if not declares_at(data, word, offset):
        return False
    text = line_around(code_of(data), offset)
    is_macro = text.replace(b"#", b" # ").split(b"(")[0].split()[:3] == [b"#", b"define", word.encode()]
    return is_macro or place_at(path, data, offset) == "global"
