"""Checks that a change brings no syntax that the oldest Python of the fork cannot run."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator, Sequence

from backport.check.context import Context, Touched, content
from backport.check.python.cache import module_of
from backport.check.python.features import features_in, postpones_annotations
from backport.check.python.scopes import FunctionNode, Module, line_span, touches
from backport.result import Problem

_NEIGHBOURS = 60
_NEIGHBOURS_THAT_SHOW_A_HABIT = 2


def too_new_syntax(file: Touched, context: Context) -> Iterator[Problem]:
    """Where the code is already newer than what its project declares, the declaration is stale and does not bind."""
    old, new = file.old or b"", file.new or b""
    written = _without_other_functions(module_of(file.path, new), file.new_lines)
    starts_evaluating = b"__future__" in old and not postpones_annotations(written) and postpones_annotations(old)
    found = list(features_in(new) if starts_evaluating else features_in(written, file.new_lines))
    if not found:
        return
    from backport.check.python.oldest import oldest_python

    feature, line = max(found, key=lambda pair: (pair[0].minor, pair[1] in file.written_lines))
    oldest = oldest_python(context.after, file.path)
    if oldest is None or feature.minor <= oldest.minor or _needs(old, feature.minor):
        return
    upstreams = oldest_python(context.upstream, context.upstream_path(file.path)) if context.upstream else None
    if upstreams and upstreams.minor < feature.minor and _needs(file.upstream_new or b"", feature.minor):
        return
    if not _neighbours_need(file.path, feature.minor, context):
        yield Problem(
            kind="python-version",
            message=f"{feature.name} needs Python 3.{feature.minor}, and the fork supports 3.{oldest.minor}",
            path=file.path,
            line=line,
            hint=f"Write it for Python 3.{oldest.minor}, or raise the version that {oldest.declared_in} requires.",
        )


def _without_other_functions(module: Module, lines: Sequence[int]) -> bytes:
    """The text with `pass` for each function that has none of these lines, which is far less to parse."""
    text = module.data.splitlines(keepends=True)
    for body in (module.body, *(node.body for node in module.body if isinstance(node, ast.ClassDef))):
        for first, last in (line_span(node) for node in body if isinstance(node, FunctionNode)):
            indent, start, _ = text[first - 1].partition(text[first - 1].lstrip()[:1])
            if start in (b"@", b"d", b"a") and not touches(lines, first, last):
                text[first - 1 : last] = [line[len(line.rstrip(b"\r\n")) :] for line in text[first - 1 : last]]
                text[first - 1] = indent + b"pass" + text[first - 1]
    return b"".join(text)


def _needs(data: bytes, minor: int) -> bool:
    return any(feature.minor >= minor for feature, _ in features_in(data))


def _neighbours_need(path: str, minor: int, context: Context) -> bool:
    """Whether the nearest modules of the same package use such syntax too. One alone may be a slip."""
    top = path.partition("/")[0] + "/"
    others = [one for one in context.before.paths() if one.endswith(".py") and one.startswith(top) and one != path]
    others.sort(key=lambda one: -len(os.path.commonpath([one, path])))
    needing = sum(_needs(content(context.before, one) or b"", minor) for one in others[:_NEIGHBOURS])
    return needing >= _NEIGHBOURS_THAT_SHOW_A_HABIT
