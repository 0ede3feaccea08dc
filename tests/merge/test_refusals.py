"""Where two results are plausible the merge stops, and it never calls a missing fix present."""

import textwrap

import pytest

from support.merges import assert_present, assert_stops, edited, merge, text

BASE = text("""
    from shapes import Grid


    def tile(rows, width):
        count = ceil(rows / width)
        if count <= width:
            count = widen(count, width)
            notify(count, "widened")
        grid = Grid(count, width)
        release(grid.scratch)
        return grid


    def size(grid):
        return len(grid)
""")
GRID = "    grid = Grid(count, width)\n"
RELEASE = "    release(grid.scratch)\n"
TILE = BASE[BASE.index("def tile") : BASE.index("def size")]
GUARD = "    assert count > 0, count\n"
BRANCH = TILE[TILE.index("    if count") : TILE.index(GRID)]

REFUSED = {
    "same token": ("same code", ('"widened"', '"grown"'), ('"widened"', '"padded"')),
    "same correction in other words": (
        "same calculation",
        ("count <= width", "count < width"),
        ("<= width:", "<= width - 1:"),
    ),
    "same keyword": (
        "same code",
        ("Grid(count, width)", "Grid(count, width, pad=1)"),
        ("Grid(count, width)", "Grid(count, width, pad=2)"),
    ),
    "positional arguments": (
        "order matters",
        ("Grid(count, width)", "Grid(count, width, 1)"),
        ("Grid(count, width)", "Grid(count, width, rows)"),
    ),
    "the new argument in place of another": (
        "in place of another",
        ("Grid(count, width)", "Grid(rows, count, width)"),
        ("Grid(count, width)", "Grid(rows, width)"),
    ),
    "insertions at one place": (
        "same place",
        (GRID, GRID + "    grid.lock()\n"),
        (GRID, GRID + "    grid = grid.copy()\n"),
    ),
    "removal of changed code": ("has changed", (RELEASE, ""), ("grid.scratch", "grid.scratch, now=True")),
    "removal of a changed call": ("removes", (RELEASE, ""), ("release(", "release_later(")),
    "removal around the fork's code": (
        "added to",
        (BRANCH, ""),
        ("        notify", "        audit(count)\n        notify"),
    ),
    "removal of all that the fork's own condition holds": (
        "would not fit",
        (RELEASE, ""),
        (RELEASE, "    if rows:\n    " + RELEASE),
    ),
    "edit of removed code": ("lacks the code", ("grid.scratch", "grid.buffer"), (RELEASE, "")),
    "edit in a missing function": ("has no tile", ("grid.scratch", "grid.buffer"), (TILE, "")),
    "removal in a missing function": ("has no tile", (RELEASE, ""), (TILE, "")),
    "removal of code that moved": (
        "moved",
        (RELEASE, ""),
        (RELEASE, "", "    count = ceil", RELEASE + "    count = ceil"),
    ),
    "both replace a name": ("same code", ("grid.scratch", "grid.buffer"), ("grid.scratch", "grid.pool")),
    "the fork's own function of that name": (
        "its own area",
        ("def size", "def area(grid):\n    return grid.cells\n\n\ndef size"),
        ("def tile", "def area(grid, unit):\n    return unit\n\n\ndef tile"),
    ),
    "one name from two modules": ("different places", ("from shapes", "from geometry"), ("from shapes", "from layout")),
    "wrapping around the fork's code": (
        "another block",
        (GRID + RELEASE, "    with lock:\n    " + GRID + "    " + RELEASE),
        (RELEASE, "    grid.pin()\n" + RELEASE),
    ),
    "the fix in an order that matters": (
        "another place",
        (GRID, GUARD + GRID),
        ("    if count <=", GUARD + "    if count <="),
    ),
    "the fix in another block": ("another block", (GRID, GUARD + GRID), (GRID, "    " + GUARD + GRID)),
}


@pytest.mark.parametrize(("reason", "theirs", "ours"), REFUSED.values(), ids=REFUSED)
def test_it_stops(reason, theirs, ours):
    assert_stops(BASE, edited(BASE, *theirs), edited(BASE, *ours), reason)


def test_a_twin_is_not_taken_for_a_missing_function():
    twin = TILE.replace("def tile", "def tile_batch")
    assert_stops(
        BASE + twin, edited(BASE, "grid.scratch", "grid.buffer") + twin, edited(BASE, TILE, twin), "has no tile"
    )


def test_a_fixed_twin_does_not_make_the_fix_present():
    twin = edited(TILE, "def tile", "def tile_batch", GRID, GUARD + GRID)
    upstream = edited(BASE, GRID, GUARD + GRID) + twin
    ours = "Grid(count, width)", "Grid(count, width, 2)"
    merged = merge(BASE + twin, upstream, edited(BASE, *ours) + twin)
    assert merged.files["ops.py"].data.decode() == edited(BASE, GRID, GUARD + GRID, *ours) + twin


def test_two_copies_of_a_missing_function_stop():
    copies = TILE.replace("def tile", "def tile_a") + TILE.replace("def tile", "def tile_b")
    assert_stops(BASE, edited(BASE, "grid.scratch", "grid.buffer"), edited(BASE, TILE, copies), "has no tile")


def test_a_statement_that_fits_two_places_stops():
    base = "def step(a):\n    begin(a)\n    flush(a.queue)\n    end(a)\n"
    fork = "def step(a):\n    one()\n    flush(a.queue)\n    two()\n    flush(a.queue)\n    three()\n"
    assert_stops(base, edited(base, "a.queue", "a.queue, True"), fork, "more than one place")


def test_a_comment_that_finds_no_place_is_not_present():
    base = edited(BASE, RELEASE, "    # Frees it at once.\n" + RELEASE)
    fork = edited(base, "Frees it at once", "Our pool keeps this")
    assert_stops(base, edited(base, "at once", "lazily"), fork, "neither this change")


def test_a_conflict_has_each_side_and_the_lines_to_blame():
    merged = merge(BASE, edited(BASE, "widened", "grown"), edited(BASE, "widened", "padded"))
    (conflict,) = merged.conflicts
    sides = [f'        notify(count, "{word}")\n'.encode() for word in ("widened", "grown", "padded")]
    assert [conflict.base, conflict.upstream, conflict.fork] == sides
    assert (conflict.definition, conflict.base_lines, conflict.upstream_path) == ("tile", (8, 8), "ops.py")


PRESENT = {
    "in another layout": ((GRID, GUARD + GRID), (GRID, "    assert (\n        count > 0\n    ), count\n" + GRID)),
    "beside the fork's own lines": ((GRID, GUARD + GRID), (GRID, GUARD + "    trace(rows)\n" + GRID)),
    "with a further argument": (("grid.scratch", "grid.buffer"), ("grid.scratch", "grid.buffer, now=True")),
    "without upstream's comment": ((GRID, GUARD + GRID, "def size", "# In cells.\ndef size"), (GRID, GUARD + GRID)),
    "removed, beside an edit": ((RELEASE, ""), (RELEASE, "", "return grid", "return grid.view()")),
}


@pytest.mark.parametrize(("theirs", "ours"), PRESENT.values(), ids=PRESENT)
def test_it_is_present(theirs, ours):
    assert_present(BASE, edited(BASE, *theirs), edited(BASE, *ours))


def test_nested_code_that_left_a_block_is_not_shifted_again():
    base = "def f(a):\n    if a.on:\n        start(a)\n        if a.big:\n            split(a)\n    return a\n"
    upstream = edited(base, "        if a.big:\n    ", "    if a.big:\n")
    assert_present(base, upstream, edited(upstream, "a.big", "a.big()"))


def test_a_name_is_not_imported_from_a_module_that_the_fork_has_elsewhere():
    fork = edited(BASE, "from shapes", "from figures.flat")
    assert_stops(BASE, edited(BASE, "import Grid", "import Grid, Ring"), fork, "another module")


def test_the_forks_own_code_is_not_wrapped_in_upstreams_new_block():
    inner = "if (wide) {\n  align = min(align, limit_of(tile));\n}\n"
    function = "void plan() {{\n  start(tile);\n{}  finish(tile);\n}}\n".format
    base = function(textwrap.indent(inner, "  "))
    upstream = function(f"  if (is_new) {{\n{textwrap.indent(inner, '    ')}  }}\n")
    assert_stops(base, upstream, function("  align = max(align, limit_of(tile));\n"), "another block", "plan.cpp")


def test_a_constant_that_the_fork_never_names_is_gone_unless_it_was_renamed():
    base = edited(BASE, "def tile", "MOST_ROWS = 64\n\n\ndef tile")
    assert_present(base, BASE, edited(BASE, "def tile", "setup()\n\n\ndef tile"))
    renamed = merge(base, BASE, edited(base, "MOST_ROWS", "ROW_LIMIT"))
    assert renamed.files or renamed.conflicts


def test_a_removed_function_that_the_fork_has_within_one_of_its_own():
    function = "def {}(tray):\n    {}\n    tray.fill(BATTER)\n    tray.shake(TIMES)\n    return tray.weigh()\n".format
    kept, removed = function("bake_gas", "light()"), function("bake_fan", "spin()")
    assert_stops(f"{kept}\n\n{removed}", kept, function("bake", "heat()"), "has that code in bake")


def test_a_removed_header_that_the_fork_may_have_under_another_name():
    source = '#include "area.h"\n{}\nint area();\n'.format
    fork = source('#include "brush_v1.h"\n')
    assert_stops(source('#include "brush.h"\n'), source(""), fork, 'may have as "brush_v1.h"', "area.cpp")
    assert_present(source('#include "brush.h"\n'), source(""), source("#include <vector>\n"), "area.cpp")
