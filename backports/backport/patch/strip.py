"""Finds the strip level at which a patch's paths name the files of a tree, where the user gave no `-p`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from msgspec import Struct

from backport.errors import InputError
from backport.model.change import FileChange
from backport.model.paths import parents
from backport.model.roles import is_product
from backport.model.selection import code_among
from backport.model.tree import Tree
from backport.model.values import replace
from backport.patch.patchfile.images import has_id
from backport.patch.patchfile.sections import Section

_INSTALL_FOLDERS = ("site-packages/", "dist-packages/")


class Level(Struct, frozen=True):
    """How a patch's paths, as they were read, become a tree's: `drop` comes off the front, or `add` goes there.

    `number` is the `-p` that does the same.
    """

    drop: str = ""
    add: str = ""
    number: int = 1

    def reaches(self, file: FileChange) -> bool:
        """Whether the file lies in the folder that the tree stands for."""
        return all(path.startswith(self.drop) for path in (file.old_path, file.new_path) if path)

    def path(self, path: str) -> str:
        return self.add + path.removeprefix(self.drop)

    def file(self, file: FileChange) -> FileChange:
        old_path, new_path = (path and self.path(path) for path in (file.old_path, file.new_path))
        return replace(file, old_path=old_path, new_path=new_path)


def find_level(sections: Sequence[Section], tree: Tree, locate: Callable[[str], str], name: str) -> Level:
    """The paths as read, unless they name none of the tree's files and the text fits at exactly one other level.

    `locate` turns a path into the tree's own. Where the level is in doubt, the error says which ones would fit.
    """
    if not sections:
        return Level()
    as_read = Level(number=sections[0].prefixes[1].count("/"))
    created = {section.file.path for section in sections if section.file.old_path is None}
    edited = [section for section in sections if section.file.old_path not in (None, *created)]
    code = [section for section in edited if is_product(section.file.path)]
    if any(_content(section.file, as_read, tree, locate) is not None for section in code or edited):
        if not code:
            _refuse_to_guess_a_folder(sections, tree, locate, name)
        return as_read

    named: list[Level] = []
    fitting: list[Level] = []
    for level in _other_levels(code):
        files = [section.file for section in code if level.reaches(section.file)]
        found = [(file, data) for file in files if (data := _content(file, level, tree, locate)) is not None]
        if any(_is_made_for(file, data) for file, data in found):
            fitting.append(level)
        elif len(found) == len(files) and any("/" in level.path(file.path) for file in files):
            named.append(level)
    if len(fitting) == 1:
        return fitting[0]
    if fitting or named:
        example = code[0].file.path
        choices = "; ".join(f"-p{level.number} makes it {level.path(example)}" for level in fitting or named)
        why = "several strip levels fit" if fitting else "at another strip level the names fit, but not the text"
        raise InputError(f"there is no {example}, and {why}", where=name, hint=f"Say which is meant: {choices}.")
    if not code:
        _refuse_to_guess_a_folder(sections, tree, locate, name)
    return as_read


def level_that_wrote(
    sections: Sequence[Section], written: Collection[str], locate: Callable[[str], str]
) -> Level | None:
    """The one other level at which the patch names these paths, which an earlier application of it wrote."""
    levels = [
        level
        for level in _other_levels(sections)
        if any(locate(level.path(one.file.path)) in written for one in sections if level.reaches(one.file))
    ]
    return levels[0] if len(levels) == 1 else None


def _other_levels(sections: Sequence[Section]) -> list[Level]:
    levels = []
    for section in sections:
        prefix = section.prefixes[1]
        levels += _deeper_levels(section)
        # `diff -ru vllm.orig vllm` compares the package itself, so what looks like a prefix is part of the path.
        folders = prefix.split("/")[:-1]
        for kept in range(len(folders)):
            if not {"", ".", ".."} & set(folders[kept:]) and prefix != "b/":
                levels.append(Level(add="/".join(folders[kept:]) + "/", number=kept))
    return list(dict.fromkeys(levels))


def _deeper_levels(section: Section) -> list[Level]:
    first = section.prefixes[1].count("/") + 1
    return [Level(f"{folder}/", number=number) for number, folder in enumerate(parents(section.file.path), first)]


def _content(file: FileChange, level: Level, tree: Tree, locate: Callable[[str], str]) -> bytes | None:
    found = (tree.read(locate(level.path(path))) for path in (file.old_path, file.new_path) if path)
    return next((one.data for one in found if one), None)


def _is_made_for(file: FileChange, data: bytes) -> bool:
    """Whether the content is the file before or after the change, or has one side of one of its hunks."""
    if file.clues and (has_id(data, file.clues.old_id) or has_id(data, file.clues.new_id)):
        return bool(data.strip())
    sides = [file.old, file.new, *(b"".join(side) for hunk in file.hunks for side in (hunk.old, hunk.new))]
    text = data.replace(b"\r\n", b"\n")
    return any(side and side.strip() and side.replace(b"\r\n", b"\n") in text for side in sides)


def _refuse_to_guess_a_folder(sections: Sequence[Section], tree: Tree, locate: Callable[[str], str], name: str) -> None:
    """A new file has no text to show where it belongs. Stops where the start of its path may be a foreign prefix."""
    new = [section for section in sections if section.file.old_path is None and code_among([section.file.path])]
    folders = {folder for path in tree.paths() for folder in parents(path)} if new else set()

    def is_in_known_folder(path: str) -> bool:
        return locate(path).partition("/")[0] in folders

    for section in new:
        path = section.file.path
        if is_in_known_folder(path):
            continue
        levels = _deeper_levels(section)
        if fits := [one for one in levels if is_in_known_folder(one.path(path)) or one.drop.endswith(_INSTALL_FOLDERS)]:
            choices = [f"-p{level.number} makes it {level.path(path)}" for level in fits]
            choices.append(f"-p{levels[0].number - 1} creates {levels[0].drop}")
            message = f"the patch creates {path}, and there is no folder {levels[0].drop}"
            raise InputError(message, where=name, hint=f"Say which is meant: {'; '.join(choices)}.")
