"""Finds calls and kernel launches with a number of arguments that no declaration of that name takes.

It counts commas in the text, so it also sees the calls inside macros. Types are not known: every declaration of the
name counts, in any class or namespace. A call is wrong only if a tree that builds has a declaration that it fits.
"""

from __future__ import annotations

import re
import string
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from backport.check.context import Context, Touched, content
from backport.check.native.scopes import place_at
from backport.check.native.text import MOST_WORDS, SOURCES, code_of, declares, line_around, offsets_of, qualifier_at
from backport.model.roles import is_test
from backport.model.tree import Tree
from backport.result import Problem
from backport.syntax.tokens import C_LEXICON

Kind = Literal["argument", "template argument"]

_CALLED = re.compile(rb"\b([A-Za-z_]\w*)[\s\\]*(?:<[^;(){}]*>[\s\\]*)?(?:<<<[^;]*?>>>[\s\\]*)?\(")
_PROJECT_STYLE = re.compile(r"[a-z0-9]_+[A-Za-z]|[a-z][A-Z]")
_LAUNCH = re.compile(rb"[\s\\]*(?:<<<[^;]*?>>>)?[\s\\]*")
_SPACE = re.compile(rb"[\s\\]*")
_ENDS_LIKE_A_TYPE = re.compile(rb"[\w)\]>*&]")
_WORD_BYTES = f"{string.ascii_letters}{string.digits}_".encode()
_ANY_NUMBER = range(1 << 16)
_LONGEST_LIST = 20_000
_MOST_FILES = 40


class _Call(Struct, frozen=True):
    path: str
    line: int
    last_line: int
    kind: Kind
    count: int


@dataclass
class _Usage:
    """What a tree has of one name. `takes` has the numbers of arguments that each declaration accepts."""

    takes: list[tuple[Kind, range]] = field(default_factory=list)
    calls: list[_Call] = field(default_factory=list)

    def accepts(self, call: _Call) -> bool:
        return any(kind == call.kind and call.count in counts for kind, counts in self.takes)

    def refuses(self, call: _Call) -> bool:
        return any(kind == call.kind for kind, _ in self.takes) and not self.accepts(call)

    def has_refused_call_like(self, call: _Call) -> bool:
        """Such a call must be of something else with the same name, or have a macro among its arguments."""
        return self.refuses(call) and any((one.kind, one.count) == (call.kind, call.count) for one in self.calls)


def bad_calls(files: Sequence[Touched], context: Context) -> Iterator[Problem]:
    written = {file.path: file.written_lines for file in files}
    words = {word for file in files for word in set(_names_near_edits(file)) if _has_new_counts(file, word)}
    for word in sorted(words)[:MOST_WORDS]:
        after = _usage(context.after, word)
        if after is None or not (refused := [call for call in after.calls if after.refuses(call)]):
            continue
        before, upstream = _usage(context.before, word), _usage(context.upstream, word) if context.upstream else None
        for call in {(call.path, call.kind): call for call in reversed(refused)}.values():
            if before is None or any(one and one.has_refused_call_like(call) for one in (before, upstream)):
                continue
            is_written = not written.get(call.path, set()).isdisjoint(range(call.line, call.last_line + 1))
            fits_elsewhere = before.accepts(call) or (upstream and upstream.accepts(call))
            if fits_elsewhere and (is_written or not is_test(call.path)):
                yield _problem(word, call, after, is_written)


def _problem(word: str, call: _Call, usage: _Usage, is_written: bool) -> Problem:
    most = sorted({counts[-1] for kind, counts in usage.takes if kind == call.kind and counts.stop < _ANY_NUMBER.stop})
    takes = f"{' or '.join(map(str, most))}" if most else "more"
    whose = "the fork's" if is_written else "after the change it"
    message = f"`{word}` is given {call.count} {call.kind}{'s' * (call.count != 1)}, and {whose} takes {takes}"
    kind = "bad-call" if is_written else "still-used"
    return Problem(kind=kind, message=message, path=call.path, line=call.line, symbol=word)


def _names_near_edits(file: Touched) -> Iterator[str]:
    """The names whose call or declaration the change touches. One plain word, such as `size`, may be anyone's."""
    code = code_of(file.new or b"")
    starts = [0, *(found.end() for found in re.finditer(b"\n", code))]
    for offset in (starts[line - 1] for line in file.new_lines if 0 < line <= len(starts)):
        statement_start = max(code.rfind(b";", 0, offset), offset - _LONGEST_LIST, 0)
        statement_end = code.find(b";", offset, offset + _LONGEST_LIST) + 1 or offset + _LONGEST_LIST
        words = (found[1].decode() for found in _CALLED.finditer(code, statement_start, statement_end))
        yield from (word for word in words if _PROJECT_STYLE.search(word) and not word.startswith("__"))


def _has_new_counts(file: Touched, word: str) -> bool:
    """Whether the file declares the name otherwise than before, or calls it with a new number of arguments."""
    old, new = (_usage_in({file.path: data or b""}, word) for data in (file.old, file.new))
    if old is None or new is None:
        return new is not None
    known = {(call.kind, call.count) for call in old.calls}
    has_new_call = any((call.kind, call.count) not in known and not new.accepts(call) for call in new.calls)
    return has_new_call or not set(old.takes) <= set(new.takes)


def _usage(tree: Tree, word: str) -> _Usage | None:
    """None also if the name is too common to read."""
    paths = tree.search([word], SOURCES)
    if len(paths) > _MOST_FILES or not tree.was_searched_in_full():
        return None
    return _usage_in({path: content(tree, path) or b"" for path in paths}, word)


def _usage_in(files: Mapping[str, bytes], word: str) -> _Usage | None:
    """None if the name is also that of a macro, a type or a variable."""
    usage = _Usage()
    for path, data in files.items():
        for offset in offsets_of(data, word):
            if not _note_mention(usage, path, data, word, offset):
                return None
    return usage


def _note_mention(usage: _Usage, path: str, data: bytes, word: str, offset: int) -> bool:
    """Adds a call or a declaration. False if the mention declares something other than a function."""
    code = code_of(data)
    end, template_arguments = _skip(_SPACE, code, offset + len(word)), None
    if code.startswith(b"<", end) and not code.startswith(b"<<", end):
        template_arguments, end = _items(data, end)
    end = _skip(_LAUNCH, code, end)
    lead = code[code.rfind(b"\n", 0, offset) + 1 : offset + len(word)]
    if not code.startswith(b"(", end):
        return not declares(line_around(code, offset), word)
    if re.search(rb"#\s*define\s+\w+$", lead):
        return False
    arguments, end = _items(data, end)
    if declares(lead[-200:].rpartition(b"(")[2] + b"(", word) or _is_declared_by_place(path, data, offset):
        usage.takes.append(("argument", _accepted(arguments)))
        if template_arguments is None:
            usage.takes.append(("template argument", range(_accepted(_template_parameters(data, offset)).stop)))
    elif not qualifier_at(code, offset).is_library:
        lines = code.count(b"\n", 0, offset) + 1, code.count(b"\n", 0, end) + 1
        given: dict[Kind, list[list[bytes]] | None] = {"argument": arguments, "template argument": template_arguments}
        for kind, items in given.items():
            if items is not None and not _is_variadic(items):
                usage.calls.append(_Call(path, *lines, kind, len(items)))
    return True


def _is_declared_by_place(path: str, data: bytes, offset: int) -> bool:
    """Parsing is slow, so a file is parsed only where a type or an attribute may end before the name."""
    before = code_of(data)[max(offset - 200, 0) : offset].rstrip()
    while before.endswith(b"::"):
        before = before.removesuffix(b"::").rstrip(_WORD_BYTES).rstrip()
    may_follow_type = _ENDS_LIKE_A_TYPE.search(before[-1:]) and not before.endswith((b"->", b"&&", b"return", b"else"))
    return bool(may_follow_type) and place_at(path, data, offset) in ("global", "member")


def _skip(pattern: re.Pattern[bytes], code: bytes, offset: int) -> int:
    found = pattern.match(code, offset)
    return found.end() if found else offset


def _template_parameters(data: bytes, offset: int) -> list[list[bytes]] | None:
    """Those of the declaration whose name is at this offset. None if it has no `template` that can be read."""
    code = code_of(data)
    start = max(code.rfind(mark, 0, offset) for mark in (b";", b"}", b"{")) + 1
    heads = list(re.compile(rb"\btemplate\s*(?=<)").finditer(code, start, offset))
    return _items(data, heads[0].end())[0] if len(heads) == 1 else None


def _accepted(parameters: list[list[bytes]] | None) -> range:
    if parameters is None or _is_variadic(parameters):
        return _ANY_NUMBER
    declared = [tokens for tokens in parameters if tokens != [b"void"]]
    return range(sum(b"=" not in tokens for tokens in declared), len(declared) + 1)


def _is_variadic(items: list[list[bytes]]) -> bool:
    return any(token in (b"...", b"__VA_ARGS__") for tokens in items for token in tokens)


def _items(data: bytes, offset: int) -> tuple[list[list[bytes]] | None, int]:
    """The tokens of each item in the brackets that open here, and their end. None where commas may mislead."""
    items: list[list[bytes]] = [[]]
    opened: list[bytes] = []
    for found in C_LEXICON.token.finditer(data, offset, offset + _LONGEST_LIST):
        token = found[0]
        if token.startswith(C_LEXICON.comment_starts):
            continue
        counts_angles = all(bracket == b"<" for bracket in opened[1:])
        if token == b"#" or (token == b";" and counts_angles):
            break
        if token in (b"(", b"[", b"{") or (token == b"<" and counts_angles):
            opened.append(token)
        elif token in (b")", b"]", b"}") or (token == b">" and counts_angles):
            if (opened.pop() == b"<") != (token == b">"):
                break  # A comparison was taken for a template's bracket.
            if not opened:
                return (items if items != [[]] else []), found.end()
        if token == b"," and len(opened) == 1:
            items.append([])
        elif found.start() > offset:
            items[-1].append(token)
    return None, offset
