"""File names in diff headers: quoting, time stamps and prefixes."""

from __future__ import annotations

import itertools
import os
import re

_QUOTED = re.compile(rb'"((?:[^"\\]|\\.)*)"')
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_ESCAPES = {b"a": b"\a", b"b": b"\b", b"t": b"\t", b"n": b"\n", b"v": b"\v", b"f": b"\f", b"r": b"\r"}
_SPACED_STAMP = re.compile(rb" (?:\d{4}-\d\d-\d\d \d\d:\d\d|[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]\d \d\d:\d\d).*$")
_NEAR_EPOCH = re.compile(rb"(1969-12-31|1970-01-01) (\d\d):(\d\d):00(?:\.0+)?(?: ([-+])(\d\d):?(\d\d))?$")
_ABSENT = (b"(nonexistent)", b"Thu Jan  1 00:00:00 1970")
_BACKUP = re.compile(r"(?:[._-](?:orig|old|bak|new|fixed|patched)|~)$")


def unquote(name: bytes) -> str:
    if quoted := _QUOTED.fullmatch(name):
        name = _ESCAPE.sub(lambda m: bytes([int(m[1], 8)]) if len(m[1]) == 3 else _ESCAPES.get(m[1], m[1]), quoted[1])
    return os.fsdecode(name)


def read_label(label: bytes) -> tuple[str, bool]:
    """The name after `---` or `+++`, and whether the file exists on that side."""
    name, tab, stamp = label.partition(b"\t")
    if not tab and (spaced := _SPACED_STAMP.search(label)):
        name, stamp = label[: spaced.start()], spaced[0]
    name = name if tab else name.rstrip(b" ")
    return unquote(name), name != b"/dev/null" and not _marks_absence(stamp.strip())


def _marks_absence(stamp: bytes) -> bool:
    """`diff -N` dates a missing file at the epoch, in local time."""
    found = _NEAR_EPOCH.match(stamp)
    if found is None:
        return stamp in _ABSENT
    minutes = int(found[2]) * 60 + int(found[3]) - (24 * 60 if found[1].startswith(b"1969") else 0)
    zone = int(found[5] or 0) * 60 + int(found[6] or 0)
    return minutes == (-zone if found[4] == b"-" else zone)


def git_line_path(names: bytes) -> str | None:
    """The one path of a `diff --git` line, without its prefixes. None if it names two different files."""
    if quoted := _QUOTED.match(names):
        splits = [quoted.end()]
    else:
        # Names may hold spaces. The two differ only by their prefixes, so the split is near the middle.
        spaces = [found.start() for found in re.finditer(b" ", names)]
        splits = sorted(spaces, key=lambda at: abs(2 * at + 1 - len(names)))[:8]
    for at in splits:
        old, new = unquote(names[:at]), unquote(names[at + 1 :])
        if old == new:
            return old
        if "/" in old and old.partition("/")[2] == new.partition("/")[2]:
            return old.partition("/")[2]
    return None


def git_line_names(names: bytes, old_path: str, new_path: str) -> tuple[str, str]:
    """The two names of a `diff --git` line with their prefixes, given the paths that they end in."""
    for space in itertools.islice(re.finditer(b" ", names), 200):
        old, new = unquote(names[: space.start()]), unquote(names[space.end() :])
        if old.endswith(old_path) and new.endswith(new_path):
            return old, new
    return f"a/{old_path}", f"b/{new_path}"


def without_folders(name: str, count: int) -> str:
    """The name as `-p` leaves it. It is empty if the name has fewer folders than that."""
    return tidy("/".join(re.split("/+", name)[count:]))


def prefix_of(name: str, path: str) -> str:
    """The folders that were taken off a name to get a path, such as `a/`."""
    return "".join(f"{folder}/" for folder in re.split("/+", name)[: -path.count("/") - 1])


def original_name(old: str, new: str) -> str:
    """The new name, unless it is only a copy of the old one, such as `a.py.new`."""
    return old if _BACKUP.search(new) and not _BACKUP.search(old) else new


def plain_path(old: str, new: str) -> str:
    """The file that a pair of labels stands for: what they share at the end, or the one that is no backup."""
    old_parts, new_parts = (tidy(name).split("/") for name in (old, new))
    if old_parts[-1] != new_parts[-1]:
        if len(old_parts) != len(new_parts):
            return tidy(original_name(old, new))
        old_parts[-1] = new_parts[-1] = original_name(old_parts[-1], new_parts[-1])
    shared = 1
    while shared < min(len(old_parts), len(new_parts)) and old_parts[-shared - 1] == new_parts[-shared - 1]:
        shared += 1
    return "/".join(new_parts[-shared:])


def tidy(path: str) -> str:
    """Without `./` and doubled slashes. What would leave the tree stays, so that it is refused."""
    return ("/" if path.startswith("/") else "") + "/".join(part for part in path.split("/") if part not in ("", "."))
