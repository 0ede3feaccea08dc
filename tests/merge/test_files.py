"""Whole files: moves, line endings, and what is not source code."""

import random
import subprocess

import pytest

from backport.merge.files import merge_change
from backport.merge.markers import draw, has_markers
from backport.model.change import Change, FileChange
from backport.model.tree import EXECUTABLE, File
from support.git import memory_tree
from support.merges import assert_lands, assert_stops, edit, edited, merge, text

TILE = text("""
    def tile(rows, width):
        count = ceil(rows / width)
        grid = Grid(count, width)
        launch(grid, warps=4)
        return grid
""")
SIZE = "def size(grid):\n    cells = grid.cells()\n    return len(cells)\n"
OTHER = "".join(f"def other_{number}():\n    return {number}\n\n\n" for number in range(6))
BASE = f"{TILE}\n\n{SIZE}"
FIX = "warps=4", "warps=8"
FIXED = edited(BASE, *FIX)


def carry(fork, *files, upstream=None):
    change = Change(files or (edit("kit/ops/tiles.py", BASE, FIXED),), tree=upstream and memory_tree(upstream))
    return merge_change(change, memory_tree(fork))


def written(merged):
    assert not merged.conflicts
    return {path: file and file.data.decode() for path, file in merged.files.items()}


@pytest.mark.parametrize("path", ["kit/tiles.py", "kit/ops/tiling.py"])
def test_a_file_that_moved(path):
    merged = carry({path: BASE, "kit/misc.py": OTHER})
    assert written(merged) == {path: FIXED}
    assert [(hunk.path, hunk.method, hunk.rule) for hunk in merged.hunks] == [(path, "resolved", "moved-file")]
    assert written(carry({path: FIXED})) == {}


def test_a_conflict_in_a_moved_file_names_both_paths():
    (conflict,) = carry({"kit/tiles.py": edited(BASE, "warps=4", "warps=2")}).conflicts
    assert (conflict.path, conflict.upstream_path) == ("kit/tiles.py", "kit/ops/tiles.py")


def test_a_new_file_follows_the_folder_that_moved():
    new = FileChange(None, "kit/ops/units.py", b"", b"INCH = 1\n")
    merged = carry({"kit/kernels/tiles.py": BASE}, edit("kit/ops/tiles.py", BASE, FIXED), new)
    assert written(merged) == {"kit/kernels/tiles.py": FIXED, "kit/kernels/units.py": "INCH = 1\n"}


@pytest.mark.parametrize("rest", [{}, {"kit/ops/tiles.py": SIZE}], ids=["file gone", "file kept"])
def test_a_function_that_moved_to_another_file(rest):
    merged = carry({"kit/misc.py": OTHER + TILE, **rest})
    assert written(merged) == {"kit/misc.py": OTHER + edited(TILE, *FIX)}
    assert [hunk.rule for hunk in merged.hunks] == ["moved"]


def test_hunks_go_to_the_files_that_have_their_functions():
    second = "len(cells)", "len(set(cells))"
    change = edit("kit/ops/tiles.py", BASE, edited(FIXED, *second))
    merged = carry({"kit/misc.py": OTHER + TILE, "kit/ops/tiles.py": SIZE}, change)
    assert written(merged) == {"kit/misc.py": OTHER + edited(TILE, *FIX), "kit/ops/tiles.py": edited(SIZE, *second)}


@pytest.mark.parametrize(
    ("fork", "upstream"),
    [
        ({"a/tiles.py": BASE, "b/tiles.py": BASE}, None),
        ({"kit/tiles.py": OTHER}, None),
        ({"kit/cpu/tiles.py": BASE}, {"kit/cpu/tiles.py": BASE, "kit/ops/tiles.py": FIXED}),
        ({"kit/cpu/tiles.py": FIXED}, {"kit/cpu/tiles.py": FIXED, "kit/ops/tiles.py": FIXED}),
    ],
    ids=["two candidates", "only the name", "upstream's twin", "upstream's fixed twin"],
)
def test_a_missing_file_is_not_guessed(fork, upstream):
    merged = carry(fork, upstream=upstream)
    assert ([conflict.kind for conflict in merged.conflicts], merged.files) == (["missing-file"], {})


def test_a_deleted_file():
    deletion = FileChange("kit/ops/tiles.py", None, BASE.encode(), b"")
    other = FileChange("kit/other.py", None, OTHER.encode(), b"")
    assert written(carry({"kit/ops/tiles.py": BASE}, deletion)) == {"kit/ops/tiles.py": None}
    assert [conflict.kind for conflict in carry({"kit/misc.py": OTHER}, deletion).conflicts] == ["missing-file"]
    assert written(carry({"kit/misc.py": FIXED}, edit("kit/misc.py", BASE, FIXED), other)) == {}
    for fork in ({"kit/ops/tiles.py": FIXED}, {"kit/tiles.py": BASE}):
        assert [conflict.kind for conflict in carry(fork, deletion).conflicts] == ["changed-file"]


def test_a_rename_takes_the_forks_edits_and_the_new_mode_along():
    rename = FileChange("a.py", "b.py", BASE.encode(), FIXED.encode(), new_mode=EXECUTABLE)
    merged = carry({"a.py": OTHER + BASE}, rename)
    assert merged.files == {"a.py": None, "b.py": File((OTHER + FIXED).encode(), EXECUTABLE)}
    assert "uses already" in carry({"a.py": BASE, "b.py": OTHER}, rename).conflicts[0].message


def test_binary_files_are_taken_whole_or_not_at_all():
    assert merge(b"\0a", b"\0b", b"\0a", "x.bin").files["x.bin"].data == b"\0b"
    assert not merge(b"\0a", b"\0b", b"\0b", "x.bin").files
    assert "cannot be merged" in merge(b"\0a", b"\0b", b"\0c", "x.bin").conflicts[0].message


@pytest.mark.parametrize("path", ["ops.py", "notes.txt"])
def test_the_forks_line_endings_stay(path):
    assert_lands(BASE, FIXED, BASE.replace("\n", "\r\n"), FIXED.replace("\n", "\r\n"), "lines", path)
    assert_lands(BASE, BASE + "done = 1\n", BASE.rstrip(), BASE + "done = 1", "lines", path)


def test_upstream_may_change_the_line_endings():
    assert_lands(BASE, BASE.replace("\n", "\r\n"), BASE, BASE.replace("\n", "\r\n"), "lines")
    assert_lands(BASE.rstrip(), BASE, OTHER + BASE.rstrip(), OTHER + BASE, "lines")


def test_other_text_conflicts_on_adjacent_lines_as_in_git():
    assert_stops("a\nb\nc", "a\nB\nc", "a\nb\nC", "same lines", "notes.txt")


def test_markers_show_the_fork_the_base_and_upstream():
    drawn = draw(merge("a\nb\n", "a\nB\n", "a\nX\n", "notes.txt").regions["notes.txt"], "fork", "fix")
    assert drawn == b"a\n<<<<<<< fork\nX\n||||||| before fix\nb\n=======\nB\n>>>>>>> fix\n"
    assert has_markers(drawn)


@pytest.mark.parametrize("path", ["notes.txt", "table.py"])
def test_what_git_merges_comes_out_the_same(tmp_path, path):
    clean = 0
    for seed in range(60):
        rng = random.Random(seed)
        base = [f"row_{number} = {number}\n" for number in range(30)]
        sides = [base[:], base, base[:]]
        for side, lines in enumerate(sides[::2] * 2):
            at = rng.randrange(len(lines))
            lines[at : at + rng.randrange(3)] = [f"new_{side}_{k} = None\n" for k in range(rng.randrange(3))]
        fork, old, new = ("".join(lines) for lines in sides)
        for name, content in zip("abc", (fork, old, new), strict=True):
            (tmp_path / name).write_text(content)
        git = subprocess.run(["git", "merge-file", "-p", *"abc"], cwd=tmp_path, capture_output=True, text=True)
        if git.returncode == 0:
            clean += 1
            assert written(merge(old, new, fork, path)).get(path, fork) == git.stdout, seed
    assert clean > 20
