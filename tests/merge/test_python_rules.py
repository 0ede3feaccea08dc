"""Each rule that settles a hunk in Python."""

import pytest

from support.merges import assert_lands, edited, merge, text

BASE = text("""
    import math
    from shapes import Box, Grid

    LIMIT = 8


    def tile(rows, width):
        count = math.ceil(rows / width)
        grid = Grid(count, width)
        box = Box(grid, name="tile")
        launch(box, grid, warps=4)
        return box


    def untile(box):
        cells = box.cells()
        cells.reverse()
        return cells
""")
COUNT = "    count = math.ceil(rows / width)\n"
GRID = "    grid = Grid(count, width)\n"
LAUNCH = "    launch(box, grid, warps=4)\n"

COMMUTING = {
    "far apart": ("lines", ("LIMIT = 8", "LIMIT = 9"), ("cells.reverse()", "cells.sort()")),
    "next line": (
        "adjacent",
        ("rows / width", "rows / max(width, 1)"),
        ("Grid(count, width)", "Grid(count, width, 0)"),
    ),
    "insertion by an edit": ("adjacent", (GRID, "    assert width > 0\n" + GRID), ("Grid(count,", "Grid(count + 1,")),
    "removal by an edit": ("adjacent", (LAUNCH, ""), ('name="tile"', 'name="slab"')),
    "imported names": ("imports", ("Box, Grid", "Box, Cone, Grid"), ("Grid\n", "Grid, Ring\n")),
    "imported modules": (
        "imports",
        ("import math\n", "import math\nimport sys\n"),
        ("import math\n", "import math\nimport os\n"),
    ),
    "arguments": ("lists", ("warps=4)", "warps=4, stages=2)"), ("launch(box,", "launch(stream, box,")),
    "parameters": ("lists", ("rows, width):", "rows, width, pad=0):"), ("tile(rows,", "tile(rows: int,")),
    "tokens": ("tokens", ("warps=4", "warps=8"), ("launch(box", "launch(box.inner")),
    "trailing comment": (
        "formatting",
        ("warps=4", "warps=8"),
        (")\n    return box", ")  # tuned here\n    return box"),
    ),
    "quotes": ("formatting", ("Box(grid,", "Box(grid.flat,"), ('"tile"', "'tile'")),
}


@pytest.mark.parametrize(("rule", "theirs", "ours"), COMMUTING.values(), ids=COMMUTING)
def test_both_sides_keep_their_edits(rule, theirs, ours):
    assert_lands(BASE, edited(BASE, *theirs), edited(BASE, *ours), edited(BASE, *theirs, *ours), rule)


def test_an_edit_is_made_inside_the_forks_layout():
    fork = edited(BASE, LAUNCH, "    launch(\n        box,\n        grid,\n        warps=4,\n    )\n")
    upstream = edited(BASE, "warps=4", "warps=4, stages=2")
    assert_lands(BASE, upstream, fork, edited(fork, "warps=4,\n", "warps=4,\n        stages=2,\n"), "formatting")


@pytest.mark.parametrize("unit", ["  ", "\t"])
def test_new_lines_take_the_forks_indentation(unit):
    upstream = edited(BASE, GRID, "    if not count:\n        return None\n" + GRID)
    assert_lands(BASE, upstream, BASE.replace("    ", unit), upstream.replace("    ", unit), "adjacent")


def test_a_parameter_is_added_after_one_that_the_fork_lacks():
    base = "def pad(rows, fill=0, wrap=False):\n    return rows\n"
    upstream = edited(base, "False)", "False, copy=True)")
    assert_lands(base, upstream, edited(base, ", wrap=False", ""), edited(upstream, ", wrap=False", ""), "lists")


def test_an_annotation_brings_its_spacing():
    base = "def pad(rows, fill=0):\n    return rows\n"
    upstream = edited(base, "fill=0", "fill: int = 0")
    assert_lands(
        base, upstream, edited(base, "(rows", "(self, rows"), edited(upstream, "(rows", "(self, rows"), "tokens"
    )


@pytest.mark.parametrize(("old", "new"), [("grid", "lattice"), ("width", "span")])
def test_new_lines_use_the_forks_names(old, new):
    upstream = edited(BASE, "    return box\n", "    check(grid, width)\n    return box\n")
    assert_lands(BASE, upstream, BASE.replace(old, new), upstream.replace(old, new), "renamed")


def test_a_name_that_the_fork_reaches_through_an_object():
    upstream = edited(BASE, LAUNCH, "    if count:\n    " + LAUNCH + "    else:\n        launch(box, None)\n")
    fork, expected = (side.replace("launch(", "runtime.launch(") for side in (BASE, upstream))
    assert_lands(BASE, upstream, fork, expected, "renamed")


def test_a_package_under_another_name():
    base = "from kit.core.shapes import Box\n\n\ndef make():\n    return Box()\n"
    upstream = edited(base, "import Box\n", "import Box\nfrom kit.core.units import INCH\n", "Box()", "Box(INCH)")
    fork, expected = (side.replace("kit.core", "kit_core") for side in (base, upstream))
    assert_lands(base, upstream, fork, expected, "renamed")


def test_a_function_that_moved_within_the_file():
    def moved(source):
        head, first, second = source.split("\n\n\n")
        filler = "".join(f"SIZE_{number} = {number}\n" for number in range(60))
        return f"{head}\n\n\n{second}\n\n{filler}\n\n{first}\n"

    upstream = edited(BASE, "warps=4", "warps=8")
    merged = merge(BASE, upstream, moved(BASE))
    assert merged.files["ops.py"].data.decode() == moved(upstream)
    assert [hunk.definition for hunk in merged.hunks] == ["tile"]


def test_a_renamed_function_is_known_by_its_body():
    upstream = edited(BASE, COUNT, "    rows = max(rows, 1)\n" + COUNT)
    rename = "def tile(", "def split("
    assert_lands(BASE, upstream, edited(BASE, *rename), edited(upstream, *rename), "adjacent")


def test_both_sides_add_a_function_at_the_same_place():
    theirs, ours = "\n\ndef retile(box):\n    return tile(box.rows, 2)\n", "\n\ndef size(box):\n    return len(box)\n"
    assert_lands(BASE, BASE + theirs, BASE + ours, BASE + ours + theirs, "adjacent")


def test_an_import_that_upstream_had_all_along_comes_with_its_first_use():
    base = "import math\nimport os\n\n\ndef root(x):\n    return math.sqrt(x)\n\n\ndef size():\n    return 4\n"
    upstream = edited(base, "return 4", "return math.floor(4.5)")
    fork = "import os\n\n\ndef size():\n    return 4\n"
    merged = merge(base, upstream, fork)
    assert merged.files["ops.py"].data.decode() == "import math\n" + edited(fork, "return 4", "return math.floor(4.5)")
    assert merged.hunks[-1].rule == "needed-import"


def test_an_import_stays_while_the_fork_uses_it():
    upstream = edited(BASE, "import math\n", "", "math.ceil(rows / width)", "-(-rows // width)")
    ours = "import math\n", "import math\nimport os\n", "return cells", "return math.prod(cells)"
    expected = edited(BASE, *ours, "math.ceil(rows / width)", "-(-rows // width)")
    assert merge(BASE, upstream, edited(BASE, *ours)).files["ops.py"].data.decode() == expected


def test_an_import_is_not_added_twice():
    upstream = edited(BASE, "import math\n", "import math\nimport sys\n", "LIMIT = 8", "LIMIT = sys.maxsize")
    fork = "import sys\n" + BASE
    assert merge(BASE, upstream, fork).files["ops.py"].data.decode() == edited(fork, "= 8", "= sys.maxsize")


def test_an_import_that_moves_into_a_block_is_indented():
    base = "def load():\n    import alpha\n    import beta\n    beta.start()\n"
    upstream = "def load():\n    import alpha\n    if ready():\n        import beta\n        beta.start()\n"
    assert_lands(base, upstream, edited(base, "alpha", "omega"), edited(upstream, "alpha", "omega"), "adjacent")


def test_the_forks_comment_survives_a_removal():
    fork = edited(BASE, LAUNCH, LAUNCH[:-1] + "  # slow on old cards\n")
    expected = edited(BASE, LAUNCH, "    # slow on old cards\n")
    assert_lands(BASE, edited(BASE, LAUNCH, ""), fork, expected, "formatting")


def test_upstreams_comment_lands_on_a_statement_that_the_fork_edited():
    theirs, ours = (")\n    return box", ")  # four is enough\n    return box"), ("launch(box", "launch(stream, box")
    assert_lands(BASE, edited(BASE, *theirs), edited(BASE, *ours), edited(BASE, *theirs, *ours), "comments")


def test_half_a_hunk_is_finished():
    first, second = "    assert rows >= 0, rows\n", "    assert width > 0, width\n"
    upstream = edited(BASE, COUNT, first + second + COUNT)
    assert_lands(BASE, upstream, edited(BASE, COUNT, first + COUNT), upstream, "finished")


def test_code_that_is_wrapped_keeps_the_forks_edit():
    upstream = edited(BASE, LAUNCH, "    if count:\n    " + LAUNCH)
    assert_lands(BASE, upstream, edited(BASE, "=4", "=2"), edited(upstream, "=4", "=2"), "adjacent")


def test_a_name_goes_last_in_an_import_that_the_fork_does_not_sort():
    sides = (edited(BASE, "Box, Grid", names) for names in ("Arc, Box, Grid", "Grid, Box", "Grid, Box, Arc"))
    assert_lands(BASE, *sides, "imports")


def test_a_replaced_import_line_takes_its_sorted_place():
    def module(*names):
        return "".join(f"from shapes import {name}\n" for name in names)

    fork = module("arc", "box", "cone", "grid")
    assert_lands(
        module("arc", "box", "grid"),
        module("arc", "disc", "grid"),
        fork,
        module("arc", "cone", "disc", "grid"),
        "imports",
    )


def test_an_edit_to_an_expression_that_the_fork_has_in_another_wrapper():
    base = "sizes = {box.size for box in [row.box for row in grid.rows]}\n"
    fork = "sizes = set([box.size for box in [row.box for row in grid.rows]])\n"
    fix = "grid.rows", "list(grid.rows)"
    assert_lands(base, edited(base, *fix), fork, edited(fork, *fix), "tokens")


def test_a_new_list_item_beside_one_that_the_fork_lacks():
    heading = "class Tile({}):\n    pass\n".format
    assert_lands(
        heading("Cached, Box"), heading("Locked, Cached, Box"), heading("Box"), heading("Locked, Box"), "lists"
    )
