"""Describes a test's exception, so that the tool can tell where it came from."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from pathlib import Path

from backport_harness.report import describe_error

# pytest wraps what goes wrong in an import, and helpers that retry a test raise a bare Exception.
_WRAPPERS = ("CollectError", "ConftestImportFailure", "Exception")


def describe_failure(error: BaseException, tree: Path) -> dict[str, object]:
    while type(error).__name__ in _WRAPPERS and (inner := error.__cause__ or error.__context__):
        error = inner
    earlier = list(_chain(error, implicit=True))[1:]
    return {
        "message": describe_error(error),
        "types": _type_names(error),
        "causes": [name for cause in earlier for name in _type_names(cause)],
        "raised_from": [describe_error(cause) for cause in _chain(error, implicit=False)][1:],
        "raised_during": [describe_error(cause) for cause in earlier],
        "frames": list(_frames_in_tree(error, tree)),
    }


def _type_names(error: BaseException) -> list[str]:
    return [kind.__name__ for kind in type(error).__mro__]


def _chain(error: BaseException | None, *, implicit: bool) -> Iterator[BaseException]:
    """The error and those that it was raised `from`. With `implicit`, also those that were being handled."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or (error.__context__ if implicit and not error.__suppress_context__ else None)


def _frames_in_tree(error: BaseException, tree: Path) -> Iterator[dict[str, object]]:
    """Outermost first."""
    for frame, line in traceback.walk_tb(error.__traceback__):
        code = frame.f_code
        file = Path(code.co_filename)
        if file.is_absolute() and file.resolve().is_relative_to(tree):
            path = file.resolve().relative_to(tree).as_posix()
            yield {"path": path, "function": code.co_name, "first_line": code.co_firstlineno, "line": line or 0}
