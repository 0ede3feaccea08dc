"""Finds the blocks of a CMake file: functions, branches, loops, and each command by its first argument."""

from __future__ import annotations

import re

from backport.syntax.blocks.model import Block, Parsed, ParseError, Title, nest, title_text

_DEFINITIONS = ("function", "macro")
_OPENERS = (*_DEFINITIONS, "if", "foreach", "while", "block")
_BRANCHES = ("elseif", "else")
# These take a mode first, as in `list(APPEND SOURCES ...)`, so that their second argument tells more.
_WITH_MODE = ("list", "string", "file")


def parse_cmake(data: bytes) -> Parsed:
    from cmake_parser.error import CMakeParseError
    from cmake_parser.lexer import tokenize

    text = data.decode("latin-1")  # One character for each byte, so that the parser's offsets count bytes.
    comments = [(token.span.start, token.span.stop) for token in tokenize(text) if token.kind == "COMMENT"]
    try:
        blocks, error = _find_blocks(text)
    except (CMakeParseError, RecursionError) as failure:
        place = re.search(r" at line (\d+)", str(failure))
        blocks = []
        error = ParseError(str(failure)[: place.start()], int(place[1])) if place else ParseError(str(failure))
    return Parsed(nest(blocks), comments, error)


def _find_blocks(text: str) -> tuple[list[Block], ParseError | None]:
    from cmake_parser.parser import parse_raw

    blocks: list[Block] = []
    unclosed: list[tuple[str, Block]] = []
    for command in parse_raw(text, skip_comments=True):
        word, start, end = command.identifier.lower(), command.span.start, command.span.stop
        arguments = [title_text(token.value.encode("latin-1")) for token in command.args if token.kind != "COMMENT"]
        closes = "if" if word in _BRANCHES else word.removeprefix("end") if word.startswith("end") else None
        if closes in _OPENERS:
            if not unclosed or unclosed[-1][0] != closes:
                return [], ParseError(f"`{word}()` has no `{closes}()` before it", command.line)
            closed = unclosed.pop()[1]
            closed.end = start if word in _BRANCHES else end
            if word not in _BRANCHES:
                continue
            title = Title("else", closed.title.label) if word == "else" else Title("if", " ".join(arguments))
        elif word in _DEFINITIONS:
            title = Title(" ".join(arguments[:1]))
        elif word in _OPENERS:
            title = Title(word, " ".join(arguments))
        else:
            title = Title(f"{word}({' '.join(arguments[: 2 if word in _WITH_MODE else 1])})")
        blocks.append(Block(title, start, end, is_unique=word in _DEFINITIONS))
        if word in (*_OPENERS, *_BRANCHES):
            unclosed.append((closes or word, blocks[-1]))
    if unclosed:
        word, block = unclosed[-1]
        return [], ParseError(f"`{word}()` has no `end{word}()`", text.count("\n", 0, block.start) + 1)
    return blocks, None
