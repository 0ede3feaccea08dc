"""Edits backport.yaml, and leaves the rest of the file as its author typed it."""

from __future__ import annotations

import codecs
import json
from collections.abc import Callable, Collection

import yaml

from backport.errors import InputError
from backport.flows.workspace import Workspace
from backport.formats.config import CONFIG_NAME, Config, Declined
from backport.model.steps import Step
from backport.model.tree import SYMLINK, File
from backport.model.values import replace
from backport.system import yamlfile

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be", b"": "utf-8"}


def config_step(workspace: Workspace, edit: Callable[[bytes], bytes]) -> Step:
    """The step that edits the configuration in use, which `--config` may have named outside the fork."""
    target, named = workspace.target, workspace.config_file and workspace.config_file.resolve()
    if named and (target.onto or not named.is_relative_to(target.folder)):
        return Step({}, {}, outside={named: edit(named.read_bytes())})
    path = named.relative_to(target.folder).as_posix() if named else CONFIG_NAME
    old = workspace.tree.read(path)
    if old and old.mode == SYMLINK:
        raise InputError("is a symbolic link", where=path, hint="Name the file that it points to with --config.")
    new = File(edit(old.data), old.mode) if old else File(edit(b"format: 1\n"))
    return Step({path: new}, {path: old})


def with_declined(data: bytes, entry: Declined) -> bytes:
    before = yamlfile.parse(data, Config, CONFIG_NAME)
    hint = f"Add this under `declined:` by hand: - {{commit: {entry.commit}, because: {json.dumps(entry.because)}}}"
    return _edited(data, lambda text: _inserted(text, entry), replace(before, declined=(entry, *before.declined)), hint)


def without_series_entries(data: bytes, names: Collection[str]) -> bytes:
    before = yamlfile.parse(data, Config, CONFIG_NAME)
    wanted = replace(before, series=tuple(name for name in before.series if name not in names))
    hint = f"Take {', '.join(sorted(names))} out of `series` by hand, and run the command again."
    return _edited(data, lambda text: _without(text, names), wanted, hint)


def _edited(data: bytes, edit: Callable[[str], str], wanted: Config, hint: str) -> bytes:
    """The result is read back, so a layout that cannot be edited is refused rather than damaged."""
    mark = next(mark for mark in _MARKS if data.startswith(mark))
    edited = mark + edit(data[len(mark) :].decode(_MARKS[mark])).encode(_MARKS[mark], errors="replace")
    try:
        if yamlfile.parse(edited, Config, CONFIG_NAME) == wanted:
            return edited
    except InputError:
        pass
    raise InputError("has a layout that cannot be edited safely", where=CONFIG_NAME, hint=hint)


def _entry(text: str, name: str) -> tuple[yaml.Node, yaml.Node] | tuple[None, None]:
    """The key and the value of a top-level entry."""
    root = yaml.compose(text, Loader=yaml.SafeLoader)
    pairs = root.value if isinstance(root, yaml.MappingNode) else []
    return next((pair for pair in pairs if pair[0].value == name), (None, None))


def _without(text: str, names: Collection[str]) -> str:
    key, value = _entry(text, "series")
    assert key and value, "the series names these fixes"
    items = value.value if isinstance(value, yaml.SequenceNode) else [value]
    kept = [text[item.start_mark.index : item.end_mark.index] for item in items if item.value not in names]
    if not isinstance(value, yaml.SequenceNode) or value.flow_style:
        return f"{text[: value.start_mark.index]}[{', '.join(kept)}]{text[value.end_mark.index :]}"
    lines = text.splitlines(keepends=True)
    for item in reversed([item for item in items if item.value in names]):
        del lines[item.start_mark.line : item.end_mark.line + 1]
    text = "".join(lines)
    colon = text.index(":", key.end_mark.index) + 1
    return text if kept else f"{text[:colon]} []{text[colon:]}"


def _inserted(text: str, entry: Declined) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    fields = [f'commit: "{entry.commit}"', f"because: {json.dumps(entry.because, ensure_ascii=False)}"]

    def item(indent: int) -> str:
        return f"{' ' * indent}- {fields[0]}{newline}{' ' * indent}  {fields[1]}{newline}"

    text += newline if text and not text.endswith("\n") else ""
    key, value = _entry(text, "declined")
    if key is None or value is None:
        return f"{text}declined:{newline}{item(2)}"
    if isinstance(value, yaml.SequenceNode) and value.flow_style:
        at, rest = value.start_mark.index + 1, ", " if value.value else ""
        return f"{text[:at]}{{{', '.join(fields)}}}{rest}{text[at:]}"
    at = text.index("\n", key.end_mark.index) + 1
    return text[:at] + item(value.start_mark.column if isinstance(value, yaml.SequenceNode) else 2) + text[at:]
