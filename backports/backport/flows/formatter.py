"""Runs an adapter's formatter, and keeps what it does to the changed lines only."""

from __future__ import annotations

import ast
from pathlib import Path

from backport.errors import EnvironmentFault
from backport.model.adapter import Adapter
from backport.model.tree import SYMLINK, Files, Tree
from backport.model.values import replace
from backport.prove.scratch import scratch_copy
from backport.syntax.languages import family_of
from backport.syntax.lines import is_binary, line_ending, split_lines
from backport.syntax.python_ast import PARSE_ERRORS, parse_quietly
from backport.syntax.sequences import Edit, diff
from backport.system.process import run_command
from backport.system.supervisor import CANNOT_START

TIME_LIMIT = 60


def format_changed(before: Tree, files: Files, adapter: Adapter) -> Files:
    """The formatter reads a file on standard input and prints it. `{path}` in its command is the file's path.

    It runs in a scratch copy of the fork, where it finds its settings and can do no harm.
    """
    if not adapter.formatter:
        return files
    formatted = dict(files)
    with scratch_copy(before) as scratch:
        for path, file in files.items():
            old = before.read(path)
            if not file or file.mode == SYMLINK or is_binary(file.data) or (old and old.data == file.data):
                continue
            if path.endswith(adapter.rules.formats or ".py"):
                whole = _run(adapter, path, file.data, scratch)
                data = keep_changed(old.data if old else b"", file.data, whole)
                formatted[path] = replace(file, data=data if _means_the_same(path, data, file.data) else file.data)
    return formatted


def keep_changed(old: bytes, new: bytes, formatted: bytes) -> bytes:
    """`new`, with those of the formatter's edits that touch no line of `old`."""
    lines = split_lines(new)
    wanted = split_lines(formatted.replace(b"\r\n", b"\n").replace(b"\n", line_ending(new)))
    changed = {at for edit in diff(split_lines(old), lines) for at in range(edit.new_start, edit.new_end)}
    result: list[bytes] = []
    done = 0
    for edit in (part for whole in diff(lines, wanted) for part in _parts(whole, lines, wanted)):
        touched = set(range(edit.start, edit.end))
        if touched <= changed if touched else changed & {edit.start - 1, edit.start}:
            result += lines[done : edit.start] + wanted[edit.new_start : edit.new_end]
            done = edit.end
    return b"".join(result + lines[done:])


def _parts(edit: Edit, lines: list[bytes], wanted: list[bytes]) -> list[Edit]:
    """An edit, cut wherever both sides have come equally far in their words and brackets."""
    ends: list[dict[int, int]] = []
    for side, start, end in ((lines, edit.start, edit.end), (wanted, edit.new_start, edit.new_end)):
        ends.append({})
        length = 0
        for at in range(start, end - 1):
            length += len(side[at].translate(None, b" \t\r\n,'\"\\"))
            ends[-1][length] = at + 1
    cuts = [(at, ends[1][length]) for length, at in ends[0].items() if length in ends[1]]
    starts, stops = [(edit.start, edit.new_start), *cuts], [*cuts, (edit.end, edit.new_end)]
    return [Edit(start[0], stop[0], start[1], stop[1]) for start, stop in zip(starts, stops, strict=True)]


def _means_the_same(path: str, formatted: bytes, data: bytes) -> bool:
    """Part of a formatter's work may not stand without the rest, such as half of a re-indented block."""
    if family_of(path) != "python":
        return sorted(formatted.translate(None, b" \t\r\n\\\"',")) == sorted(data.translate(None, b" \t\r\n\\\"',"))
    try:
        trees = [parse_quietly(text) for text in (formatted, data)]
    except PARSE_ERRORS:
        return False
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str):
            node.value.value = " ".join(node.value.value.split())
    return ast.dump(trees[0]) == ast.dump(trees[1])


def _run(adapter: Adapter, path: str, data: bytes, scratch: Path) -> bytes:
    name = f"./{path}" if path.startswith("-") else path
    command = [word.replace("{path}", name) for word in adapter.formatter]
    done = run_command(command, cwd=scratch, timeout=TIME_LIMIT, stdin=data, split=True)
    if done.timed_out:
        raise EnvironmentFault(f"the formatter {command[0]} took over {TIME_LIMIT} s", where=path)
    if done.code == CANNOT_START:
        hint = f"Install it, or take `formatter` out of the adapter {adapter.name}."
        raise EnvironmentFault(f"the formatter {done.errors.strip()[-500:]}", hint=hint)
    if done.code or (data.strip() and not done.raw_output):
        reason = done.errors.strip()[-500:] or "it printed nothing"
        hint = "A formatter must read the file on standard input and print the result."
        raise EnvironmentFault(f"the formatter {command[0]} failed: {reason}", where=path, hint=hint)
    return done.raw_output
