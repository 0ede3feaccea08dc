"""Checks that a Rust, YAML, TOML, JSON, CMake or Docker file still parses, and defines nothing twice."""

from __future__ import annotations

import codecs
from collections import Counter
from collections.abc import Iterator

from backport.check.context import Touched
from backport.result import Problem
from backport.syntax.blocks.languages import BlockLanguage
from backport.syntax.blocks.model import Block, BlockPath, ParseError, describe
from backport.syntax.blocks.outline import LARGEST_FILE, parse_blocks


def check_format(file: Touched, language: BlockLanguage) -> list[Problem]:
    """A new file is as upstream wrote it, and one that did not parse before is not the change's fault."""
    if file.old is None or file.new is None:
        return []
    if error := _new_error(file, file.old, file.new, language):
        message = f"the result is not valid {language.name}: {error.message}"
        return [Problem(kind="syntax-error", message=message, path=file.path, line=error.line)]
    return _new_duplicates(file, file.old, file.new, language)


def _new_error(file: Touched, old: bytes, new: bytes, language: BlockLanguage) -> ParseError | None:
    if language.validate:
        error = language.validate(new)
        if not error or not language.validate(old):
            return error
        if not language.may_have_comments:
            return None
    if len(new) > LARGEST_FILE or not (error := parse_blocks(language, new).error):
        return None
    if parse_blocks(language, old).error:
        return None
    # A grammar lags behind its language, so an error in upstream's own text is taken for the grammar's.
    if file.upstream_new is not None:
        return None if parse_blocks(language, file.upstream_new).error else error
    is_amid_new_lines = any(edit.new_start + 1 < (error.line or 0) < edit.new_end for edit in file.edits)
    return None if is_amid_new_lines else error


def _new_duplicates(file: Touched, old: bytes, new: bytes, language: BlockLanguage) -> list[Problem]:
    if len(new) > LARGEST_FILE or parse_blocks(language, new).error:
        return []
    found = list(_duplicates(parse_blocks(language, new).blocks))
    if not found or parse_blocks(language, old).error:
        return []
    now, before, upstreams = (
        Counter(block.title for _, block in _duplicates(parse_blocks(language, data or b"").blocks))
        for data in (new, old, file.upstream_new)
    )
    # Those in the lines that the change wrote are named first.
    text = new.removeprefix(codecs.BOM_UTF8)
    lines = {block: text.count(b"\n", 0, block.start) + 1 for _, block in found}
    found.sort(key=lambda pair: lines[pair[1]] in file.new_lines)
    return [
        Problem(
            kind="duplicate-definition",
            message=f"`{describe(path)}` is defined twice",
            path=file.path,
            line=lines[block],
            symbol=title.name,
        )
        for title, (path, block) in {block.title: (path, block) for path, block in found}.items()
        if now[title] > max(before[title], upstreams[title])
    ]


def _duplicates(outermost: list[Block]) -> Iterator[tuple[BlockPath, Block]]:
    """Each key or definition that has an earlier sibling with the same title."""
    waiting: list[tuple[BlockPath, list[Block]]] = [((), outermost)]
    while waiting:
        parent, siblings = waiting.pop()
        seen = set()
        for block in siblings:
            path = (*parent, block.title)
            if block.is_unique and block.title in seen:
                yield path, block
            if block.is_unique:
                seen.add(block.title)
            waiting.append((path, block.children))
