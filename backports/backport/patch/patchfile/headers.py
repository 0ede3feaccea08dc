"""Reads what stands before a file's hunks: git's extended header, or the two labels of a plain diff."""

from __future__ import annotations

import re

from msgspec import Struct

from backport.model.tree import EXECUTABLE, REGULAR, SYMLINK
from backport.patch.patchfile.hunks import REMAKE, starts_plain_file
from backport.patch.patchfile.names import (
    git_line_names,
    git_line_path,
    original_name,
    plain_path,
    prefix_of,
    read_label,
    tidy,
    unquote,
    without_folders,
)
from backport.patch.patchfile.source import Source

_FIELD = re.compile(
    rb"((?:old|new|new file|deleted file) mode|(?:rename|copy) (?:from|to)|(?:dis)?similarity index|index) (.+)"
)
_INDEX = re.compile(rb"([0-9a-f]+)\.\.([0-9a-f]+)(?: +(\S+))? *$")
_MODE = re.compile(rb"(10|12|16)0([0-7]{3}) *$")
_BINARY_NOTICE = re.compile(rb"(?:Binary files|Files) (.+?) and (.+) differ$")


class Header(Struct, frozen=True):
    """A path is None on the side where the file does not exist. `prefixes` were taken off the two names."""

    old_path: str | None
    new_path: str | None
    old_mode: int = REGULAR
    new_mode: int = REGULAR
    old_id: str = ""
    new_id: str = ""
    is_copy: bool = False
    is_git: bool = False
    has_labels: bool = True
    prefixes: tuple[str, str] = ("a/", "b/")

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""


def read_git_header(source: Source, start: int, strip: int | None = None) -> tuple[Header, int]:
    fields: dict[bytes, bytes] = {}
    index = start + 1
    while field := _FIELD.match(source.text(index)):
        fields[field[1]] = field[2]
        index += 1
    line = source.text(start).removeprefix(b"diff --git ").rstrip(b" ")
    path = git_line_path(line)
    is_new, is_deleted = b"new file mode" in fields, b"deleted file mode" in fields
    has_labels = starts_plain_file(source, index)
    moves = [fields.get(b"rename " + end, fields.get(b"copy " + end)) for end in (b"from", b"to")]
    if has_labels:
        labelled, _ = read_plain_header(source, index, prefixed=path is None or _is_prefixed(source.text(start)))
        is_new, is_deleted = is_new or not labelled.old_path, is_deleted or not labelled.new_path
        if path and not any(moves) and not any(label.endswith(tidy(path)) for label in _labels(source, index)):
            raise source.error(index, f"the header of {path} names another file too", REMAKE)
        path = path or labelled.path
        index += 2
    old_path, new_path = (unquote(move) if move else path for move in moves)
    if not old_path or not new_path or (is_new and is_deleted) or any(moves) != all(moves):
        raise source.error(start, "a file's header is damaged or truncated", REMAKE)
    old_name, new_name = git_line_names(line, old_path, new_path)
    if strip is not None:
        new_path = _stripped(source, start, new_name, strip)
        old_path = _stripped(source, start, old_name, strip) if any(moves) else new_path

    ids = _INDEX.match(fields.get(b"index", b""))
    if b"index" in fields and ids is None:
        raise source.error(start, f"the header of {new_path} is damaged or truncated", REMAKE)
    if (b"old mode" in fields) != (b"new mode" in fields):
        raise source.error(start, f"the header of {new_path} gives only one of its two modes", REMAKE)
    unchanged = (ids and ids[3]) or b"100644"
    old_mode = fields.get(b"old mode") or fields.get(b"deleted file mode") or unchanged
    new_mode = fields.get(b"new mode") or fields.get(b"new file mode") or unchanged
    header = Header(
        None if is_new else tidy(old_path),
        None if is_deleted else tidy(new_path),
        _mode(source, start, old_mode, new_path),
        _mode(source, start, new_mode, new_path),
        ids[1].decode() if ids else "",
        ids[2].decode() if ids else "",
        is_copy=b"copy from" in fields,
        is_git=True,
        has_labels=has_labels,
        prefixes=(prefix_of(old_name, tidy(old_path)), prefix_of(new_name, tidy(new_path))),
    )
    return header, index


def read_plain_header(source: Source, index: int, *, prefixed: bool, strip: int | None = None) -> tuple[Header, int]:
    """`prefixed` says that other files of this patch have a folder such as `a/` in front."""
    (old, old_exists), (new, new_exists) = (read_label(source.text(at)[4:]) for at in (index, index + 1))
    if not old_exists and not new_exists and "/dev/null" not in (old, new):
        # Reproducible builds date every file at the epoch.
        old_exists = new_exists = True
    if strip is not None:
        name = old if new == "/dev/null" else new if old == "/dev/null" else original_name(old, new)
        path = _stripped(source, index, name, strip)
    elif "/dev/null" in (old, new):
        path = tidy(new if old == "/dev/null" else old)
        if "/" in path and (prefixed or path.startswith(("a/", "b/"))):
            path = path.partition("/")[2]
    else:
        path = plain_path(old, new)
    if not path or not (old_exists or new_exists):
        raise source.error(index, "a file's header names no file", REMAKE)
    old_prefix, new_prefix = prefix_of(old, path), prefix_of(new, path)
    if "/dev/null" in (old, new):
        old_prefix = new_prefix = new_prefix if old == "/dev/null" else old_prefix
    header = Header(path if old_exists else None, path if new_exists else None, prefixes=(old_prefix, new_prefix))
    return header, index + 2


def read_binary_notice(source: Source, index: int, strip: int | None) -> Header | None:
    """The header that a plain diff's `Binary files OLD and NEW differ` stands for, if this is such a line."""
    found = _BINARY_NOTICE.match(source.text(index)[:5000])
    if found is None:
        return None
    labels = Source(source.name, [b"--- " + found[1], b"+++ " + found[2]], source.first_line + index)
    return read_plain_header(labels, 0, prefixed=False, strip=strip)[0]


def _stripped(source: Source, index: int, name: str, strip: int) -> str:
    if path := without_folders(name, strip):
        return path
    hint = "Give a smaller -p, or leave it out so that the level is found."
    raise source.error(index, f"-p{strip} takes off more folders than {name} has", hint)


def has_prefixes(source: Source) -> bool:
    """Whether the first pair of labels with two real names differs in its first folder."""
    for index in range(len(source)):
        if starts_plain_file(source, index) and "/dev/null" not in (labels := _labels(source, index)):
            old, new = (label.partition("/") for label in labels)
            return old[0] != new[0] and bool(old[2]) and old[2] == new[2]
    return False


def _labels(source: Source, index: int) -> list[str]:
    return [tidy(read_label(source.text(at)[4:])[0]) for at in (index, index + 1)]


def _is_prefixed(line: bytes) -> bool:
    names = line.removeprefix(b"diff --git ")
    return names[: len(names) // 2] != names[len(names) // 2 + 1 :]


def _mode(source: Source, index: int, text: bytes, path: str) -> int:
    found = _MODE.match(text)
    if found is None:
        raise source.error(index, f"{path} has the unknown mode {text.decode(errors='replace')}", REMAKE)
    if found[1] == b"16":
        hint = "Update the submodule with git, and leave it out of the patch."
        raise source.error(index, f"a submodule change cannot be carried: {path}", hint)
    if found[1] == b"12":
        return SYMLINK
    return EXECUTABLE if int(found[2], 8) & 0o100 else REGULAR
