"""A small installed package with two bugs, and patches for it."""

import difflib

from support.cli import backport
from support.git import write_files

WINDOW, PAGES, SIZES = "engine/core/window.py", "engine/pages.py", "engine/core/sizes.py"
START = {
    "engine/__init__.py": "",
    "engine/core/__init__.py": "",
    WINDOW: "def window(count, size):\n    last = count\n    return range(last)\n",
    PAGES: "def pages(tokens):\n    return tokens // 16\n",
}
FIX = {WINDOW: START[WINDOW].replace("= count", "= min(count, size)")}
OTHER_FIX = {PAGES: START[PAGES].replace("tokens // 16", "-(-tokens // 16)")}
NEW_FILE = {SIZES: "PAGE = 16\n"}


def save_patch(folder, change, name="fix.patch", before=START):
    """A patch that turns the files of `before` into those of `change`, where None deletes one."""
    lines = []
    for path, new in change.items():
        names = (f"a/{path}" if path in before else "/dev/null", "/dev/null" if new is None else f"b/{path}")
        lines += difflib.unified_diff(before.get(path, "").splitlines(True), (new or "").splitlines(True), *names)
    return write_files(folder, {name: "".join(lines)}) / name


def ask(command, target, *arguments):
    return backport(command, *arguments, "-C", target, "--json")


def carry(target, patch, *options):
    result = ask("apply", target, patch, *options).result
    assert result["status"] == "applied", result
    return result
