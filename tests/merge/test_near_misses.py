"""A fork that has almost the fix does not have it."""

import pytest

from backport.merge.files import merge_change
from backport.model.change import Change, FileChange
from support.cli import backport
from support.git import Repo, memory_tree
from support.merges import assert_present, assert_stops, edited, merge, text

BASE = text("""
    def tile(rows, width):
        count = ceil(rows / width)
        if count <= width:
            count = widen(count, width)
        lock.acquire()
        grid = Grid(count, width, lazy=True)
        n += 1
        fill(grid, rows)
        lock.release()
        release(grid.scratch)
        return grid
""")
GRID, FILL = "    grid = Grid(count, width, lazy=True)\n", "    fill(grid, rows)\n"
UNLOCK, RELEASE = "    lock.release()\n", "    release(grid.scratch)\n"
CLAMP, DOUBLE, NOTE = "    count = min(count, LIMIT)\n", "    count = count * 2\n", "    stats.increment()\n"
GUARD, RAISE = "    if count < 0:\n", "        raise ValueError(count)\n"
STRICT = "<= width", "< width"

NEAR = {
    "new lines in another order": ((GRID, CLAMP + DOUBLE + GRID), (GRID, DOUBLE + CLAMP + GRID)),
    "a call outside the lock": ((FILL, FILL + NOTE), (UNLOCK, UNLOCK + NOTE)),
    "a read outside the lock": ((FILL, FILL + "    seen = table.size\n"), (UNLOCK, UNLOCK + "    seen = table.size\n")),
    "behind a return": ((GRID, GUARD + RAISE + GRID), (GRID, f"{GUARD}        return None\n{RAISE}{GRID}")),
    "a comparison that a term undoes": (STRICT, ("<= width", "< width + 1")),
    "a comparison that is negated": (STRICT, ("count <= width", "not count < width")),
    "a term that another undoes": (("rows / width", "rows / width - 1"), ("rows / width", "1 + rows / width - 1")),
    "a short line that moved": (("    n += 1\n", ""), ("    n += 1\n", "", GRID, "    n += 1\n" + GRID)),
    "a line that moved and changed": ((RELEASE, ""), (RELEASE, "", FILL, FILL + "    release(grid.scratch, True)\n")),
}


@pytest.mark.parametrize(("theirs", "ours"), NEAR.values(), ids=NEAR)
def test_it_is_a_conflict(theirs, ours):
    assert_stops(BASE, edited(BASE, *theirs), edited(BASE, *ours), "")


def test_an_assignment_may_stand_past_one_that_it_has_nothing_to_do_with():
    new = "    margin = DEFAULT_MARGIN\n"
    assert_present(BASE, edited(BASE, GRID, new + GRID), edited(BASE, GRID, GRID + new))


KERNEL = text("""
    __global__ void scan(float* out, int n) {
      shared[i] = load(out, i);
      float left = shared[i - 1];
      if (i < n)
        store(out, i, left);
      finish(out);
    }
""")
BARRIER = "  __syncthreads();\n"


@pytest.mark.parametrize("place", ["  shared[i] =", "  if (i < n)", "  finish"])
def test_a_barrier_in_another_place_is_not_the_fix(place):
    upstream = edited(KERNEL, "  float left", BARRIER + "  float left")
    assert_stops(KERNEL, upstream, edited(KERNEL, place, BARRIER + place), "another place", "scan.cu")


def test_nothing_is_put_between_an_if_and_its_else():
    upstream, fork = (edited(KERNEL, "  finish", f"{line}  finish") for line in (BARRIER, "  else\n"))
    assert_stops(KERNEL, upstream, fork, "another block", "scan.cu")


@pytest.mark.parametrize("copy", ["{}", "OLD = '''\n{}'''\n"], ids=["defined again below", "in a string"])
def test_a_fixed_copy_that_never_runs_does_not_count(copy):
    upstream, live = edited(BASE, "lazy=True", "lazy=False"), BASE.replace("count", "wanted")
    merged = merge(BASE, upstream, copy.format(upstream) + live)
    assert merged.files["ops.py"].data.decode() == copy.format(upstream) + edited(live, "lazy=True", "lazy=False")


def test_a_deleted_file_is_not_gone_while_its_code_is_in_another():
    change = Change((FileChange("old.py", None, BASE.encode(), b""),))
    own = "".join(f"setting_{number} = {number}\n" for number in range(40))
    (conflict,) = merge_change(change, memory_tree({"all.py": own + BASE})).conflicts
    assert "all.py" in conflict.message
    (conflict,) = merge_change(change, memory_tree({"all.py": own})).conflicts
    assert "only deletes files" in conflict.message


def status_of_patch(tmp_path, change, fork):
    upstream = Repo(tmp_path / "upstream", {"ops.py": change[0]})
    (tmp_path / "fix.patch").write_text(upstream.git("show", upstream.commit({"ops.py": change[1]})) + "\n")
    return backport("status", tmp_path / "fix.patch", "-C", Repo(tmp_path / "fork", fork), "--json").result["status"]


def test_a_patch_that_deletes_a_file_which_the_fork_renamed_is_a_conflict(tmp_path):
    assert status_of_patch(tmp_path, (BASE, None), {"tiles.py": BASE}) == "conflict"


def test_a_patch_of_a_comment_that_the_fork_reworded_is_a_conflict(tmp_path):
    old, new, own = (
        edited(BASE, FILL, f"    # {words}\n{FILL}") for words in ("At once.", "Lazily.", "From our pool.")
    )
    assert status_of_patch(tmp_path, (old, new), {"ops.py": own}) == "conflict"
