"""Records which lines of a few files run."""

from __future__ import annotations

import contextlib
import inspect
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from types import FrameType
from typing import Any

Lines = dict[str, list[int]]
_TraceFunction = Callable[[FrameType, str, Any], Any]


class LineTracer:
    """`files` maps the real location of each file to its path in the tree. No line of any other file is traced.

    A module or a class body runs once for all tests, so its lines are kept apart from those of functions.
    """

    def __init__(self, files: Mapping[str, str]) -> None:
        self._files = files
        self._in_functions: dict[str, set[int]] = defaultdict(set)
        self._at_top_level: dict[str, set[int]] = defaultdict(set)
        self._by_filename: dict[str, _TraceFunction | None] = {}

    def start(self) -> None:
        if self._files:
            threading.settrace(self._enter)
            sys.settrace(self._enter)

    def stop(self) -> None:
        if self._files:
            sys.settrace(None)

    @contextlib.contextmanager
    def importing(self, filename: str) -> Iterator[None]:
        """While a module is imported, traces only if it is one of the files. Any tracing slows every call."""
        earlier = sys.gettrace()
        if self._files and os.path.realpath(filename) in self._files:
            self.start()
        else:
            self.stop()
        try:
            yield
        finally:
            sys.settrace(earlier)

    def take_function_lines(self) -> Lines:
        """The lines that ran inside functions since the last call."""
        return _take(self._in_functions)

    def take_top_level_lines(self) -> Lines:
        """The lines that ran in modules and class bodies since the last call."""
        return _take(self._at_top_level)

    def _enter(self, frame: FrameType, event: str, argument: Any) -> _TraceFunction | None:
        try:
            return self._by_filename[frame.f_code.co_filename]
        except KeyError:
            filename = frame.f_code.co_filename
            path = self._files.get(os.path.realpath(filename))
            return self._by_filename.setdefault(filename, self._tracer_of(path) if path else None)

    def _tracer_of(self, path: str) -> _TraceFunction:
        in_functions, at_top_level = self._in_functions[path], self._at_top_level[path]

        def trace(frame: FrameType, event: str, argument: Any) -> _TraceFunction:
            if event == "line":
                is_function = frame.f_code.co_flags & inspect.CO_OPTIMIZED
                (in_functions if is_function else at_top_level).add(frame.f_lineno)
            return trace

        return trace


def _take(recorded: dict[str, set[int]]) -> Lines:
    taken = {path: sorted(lines) for path, lines in list(recorded.items()) if lines}
    for path in taken:
        recorded[path].clear()
    return taken
