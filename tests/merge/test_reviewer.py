"""The result names each hunk that was not written, and keeps a clean merge by lines that was overruled."""

import pytest

from support.merges import FORMS, edited, merge, merge_into, text

BASE = text("""
    def load(crane, crate):
        crane.lower()
        crane.attach(crate)
        crane.wait()
        crane.check()
        crane.swing()
        crane.settle()
        crane.rest()
        crane.lift(crate.mass)
        return crane
""")
LIFT = ("crate.mass", "crate.gross_mass")


def notes(merged):
    assert merged.files and not merged.conflicts
    return [(hunk.method, hunk.rule, hunk.note) for hunk in merged.hunks if hunk.note]


@pytest.mark.parametrize("form", FORMS)
def test_a_hunk_that_the_fork_has(form):
    slowly = ("lower()", "lower(slowly=True)")
    merged = merge_into(form, "ops.py", BASE, edited(BASE, *slowly, *LIFT), {"ops.py": edited(BASE, *slowly)})
    assert [note[:2] for note in notes(merged)] == [("exact", "present")]


def test_a_removal_of_code_that_the_fork_lacks_needs_review():
    wait = ("    crane.wait()\n", "")
    merged = merge(BASE, edited(BASE, *wait, *LIFT), edited(BASE, *wait, "attach(crate)", "attach(crate, 2)"))
    assert notes(merged) == [("resolved", "present", "nothing to remove: the fork lacks `crane.wait()`")]


def test_a_comment_that_finds_no_place():
    base = edited(BASE, "    crane.wait", "    # Let it settle.\n    crane.wait")
    fork = edited(base, "Let it settle", "Our hooks are slow")
    ((_, rule, note),) = notes(merge(base, edited(base, "Let it settle", "Let it hang", *LIFT), fork))
    assert (rule, "`# Let it hang.`" in note) == ("skipped", True)


def test_an_overruled_merge_by_lines_stays_beside_the_hunk():
    upstream = edited(BASE, "    crane.swing()\n", "    crane.swing()\n    crate.tag()\n")
    merged = merge(BASE, upstream, BASE.replace("crate", "box"))
    assert [(hunk.rule, hunk.line_merge) for hunk in merged.hunks] == [("renamed", "@@ line 7 @@\n+    crate.tag()\n")]


def test_a_stop_at_lines_that_merge_cleanly_keeps_that_merge():
    base = "def seat(hall, guests):\n    for guest in guests:\n        hall.add(guest)\n    hall.sort()\n"
    upstream = edited(base, "        hall.add", "        if guest.is_absent:\n            continue\n        hall.add")
    (conflict,) = merge(base, upstream, edited(base, "    hall.sort", "    hall.bill(guests)\n    hall.sort")).conflicts
    assert "skip some of guests" in conflict.message
    assert conflict.line_merge == "@@ line 3 @@\n+        if guest.is_absent:\n+            continue\n"
    assert not merge(base, upstream, edited(base, "    hall.sort", "    hall.dim()\n    hall.sort")).conflicts
