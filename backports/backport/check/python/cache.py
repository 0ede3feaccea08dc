"""Keeps the most recently used modules parsed, since a scan or a series checks the same files again and again."""

from __future__ import annotations

import threading
from collections import OrderedDict

from backport.check.python.scopes import Module

# A syntax tree takes about forty times the memory of its text, and an empty module has a cost too.
_KEPT_BYTES = 1_500_000
_OVERHEAD = 2000


class _Cache(threading.local):
    def __init__(self) -> None:
        self.modules: OrderedDict[tuple[str, bytes], Module] = OrderedDict()
        self.size = 0


_cache = _Cache()


def module_of(path: str, data: bytes) -> Module:
    """The parsed module, which may be used until the next `trim`."""
    key = (path, data)
    if key not in _cache.modules:
        _cache.modules[key] = Module(path, data)
        _cache.size += len(data) + _OVERHEAD
    _cache.modules.move_to_end(key)
    return _cache.modules[key]


def trim() -> None:
    """Frees the modules that were used longest ago, until the rest fit the limit."""
    while _cache.size > _KEPT_BYTES:
        (_, data), module = _cache.modules.popitem(last=False)
        _cache.size -= len(data) + _OVERHEAD
        module.dismantle()
