"""Keeps parsed files by their content, within one budget of memory for every kind of parse."""

from __future__ import annotations

import functools
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar, cast

_BUDGET_BYTES = 16 << 20
_OVERHEAD_BYTES = 1000

_Language = TypeVar("_Language", bound=Hashable)
_Parsed = TypeVar("_Parsed")
_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Key(NamedTuple):
    parser: object
    language: Hashable
    data: bytes


class _Kept(threading.local):
    """Each parse with the memory that it takes, the one used longest ago first."""

    def __init__(self) -> None:
        self.parses: OrderedDict[_Key, tuple[Any, int]] = OrderedDict()
        self.size = 0


_kept = _Kept()


def kept_by_content(
    *, bytes_per_byte: int, at_least: int
) -> Callable[[Callable[[_Language, bytes], _Parsed]], Callable[[_Language, bytes], _Parsed]]:
    """Decorates a parser. While it is the one at work, `at_least` of its results stay, however large they are."""

    def decorate(parser: Callable[[_Language, bytes], _Parsed]) -> Callable[[_Language, bytes], _Parsed]:
        @functools.wraps(parser)
        def parse(language: _Language, data: bytes) -> _Parsed:
            key = _Key(parser, language, data)
            if key not in _kept.parses:
                size = bytes_per_byte * len(data) + _OVERHEAD_BYTES
                make_room(size, parser, at_least - 1)
                _kept.parses[key] = parser(language, data), size
                _kept.size += size
            _kept.parses.move_to_end(key)
            parsed: _Parsed = _kept.parses[key][0]
            return parsed

        return parse

    return decorate


def make_room(size: int, parser: object = None, spared: int = 0) -> None:
    """Drops the oldest parses until this many bytes fit the budget, all but the `spared` newest of one parser."""
    if _kept.size + size <= _BUDGET_BYTES:
        return
    newest = [key for key in reversed(_kept.parses) if key.parser is parser][:spared]
    for key in list(_kept.parses):
        if _kept.size + size <= _BUDGET_BYTES:
            break
        if key not in newest:
            _kept.size -= _kept.parses.pop(key)[1]


def kept_with_the_parse(function: _Function) -> _Function:
    """Decorates a function whose first argument is a parse. Its results, which must not refer to that, go with it."""
    known: weakref.WeakKeyDictionary[Any, dict[Hashable, Any]] = weakref.WeakKeyDictionary()

    @functools.wraps(function)
    def look_up(parsed: object, *others: Hashable) -> Any:
        results = known.setdefault(parsed, {})
        if others not in results:
            results[others] = function(parsed, *others)
        return results[others]

    return cast(_Function, look_up)
