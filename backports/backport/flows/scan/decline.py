"""Adds a "won't take, because…" to backport.yaml, and leaves the rest of the file as its author typed it."""

from __future__ import annotations

import codecs
import json
import re

import yaml
from msgspec.structs import replace

from backport.errors import InputError
from backport.flows.workspace import Workspace
from backport.formats.config import CONFIG_NAME, Config, Declined
from backport.model.steps import Step
from backport.model.tree import SYMLINK, File
from backport.system import yamlfile
from backport.write.lock import locked
from backport.write.transaction import write

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be", b"": "utf-8"}


def decline(workspace: Workspace, name: str, because: str) -> Declined:
    if not because.strip():
        raise InputError("the reason is empty", hint="Say why the fork will not take it.")
    if workspace.target.onto:
        raise InputError(f"a bare repository has no {CONFIG_NAME} to edit", hint="Run this in a checkout.")
    entry = Declined(commit=_commit(workspace, name), because=because.strip())
    with locked(workspace.target):
        for other in workspace.config.declined:
            if entry.commit.startswith(other.commit) or other.commit.startswith(entry.commit):
                raise InputError(f"{name} is declined already: {other.because}", hint=f"Edit it in {CONFIG_NAME}.")
        old = workspace.tree.read(CONFIG_NAME)
        if old and old.mode == SYMLINK:
            raise InputError("is a symbolic link", where=CONFIG_NAME, hint="Add the entry by hand.")
        new = File(with_entry(old.data, entry), old.mode) if old else File(with_entry(b"format: 1\n", entry))
        write(workspace.target, [Step({CONFIG_NAME: new}, {CONFIG_NAME: old})])
    return entry


def _commit(workspace: Workspace, name: str) -> str:
    commit = workspace.upstream.find_commit(name) if workspace.has_upstream else name.lower()
    if commit is None or not re.fullmatch("[0-9a-f]{7,64}", commit):
        raise InputError(f"`{name}` is not a commit of upstream", hint="Give its id, as `backport scan` prints it.")
    return commit


def with_entry(data: bytes, entry: Declined) -> bytes:
    """The result is read back, so a layout that this cannot edit is refused rather than damaged."""
    before = yamlfile.parse(data, Config, CONFIG_NAME)
    mark = next(mark for mark in _MARKS if data.startswith(mark))
    text = data[len(mark) :].decode(_MARKS[mark])
    edited = mark + _inserted(text, entry).encode(_MARKS[mark], errors="replace")
    try:
        if yamlfile.parse(edited, Config, CONFIG_NAME) == replace(before, declined=(entry, *before.declined)):
            return edited
    except InputError:
        pass
    hint = f"Add this under `declined:` by hand: - {{commit: {entry.commit}, because: {json.dumps(entry.because)}}}"
    raise InputError("has a layout that cannot be edited safely", where=CONFIG_NAME, hint=hint)


def _inserted(text: str, entry: Declined) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    fields = [f'commit: "{entry.commit}"', f"because: {json.dumps(entry.because, ensure_ascii=False)}"]

    def item(indent: int) -> str:
        return f"{' ' * indent}- {fields[0]}{newline}{' ' * indent}  {fields[1]}{newline}"

    text += newline if text and not text.endswith("\n") else ""
    root = yaml.compose(text, Loader=yaml.SafeLoader)
    pairs = root.value if isinstance(root, yaml.MappingNode) else []
    key, value = next((pair for pair in pairs if pair[0].value == "declined"), (None, None))
    if key is None or value is None:
        return f"{text}declined:{newline}{item(2)}"
    if isinstance(value, yaml.SequenceNode) and value.flow_style:
        at, rest = value.start_mark.index + 1, ", " if value.value else ""
        return f"{text[:at]}{{{', '.join(fields)}}}{rest}{text[at:]}"
    at = text.index("\n", key.end_mark.index) + 1
    return text[:at] + item(value.start_mark.column if isinstance(value, yaml.SequenceNode) else 2) + text[at:]
