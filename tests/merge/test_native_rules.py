"""The same rules in C, C++ and CUDA, and those that only they need."""

import pytest

from support.merges import assert_lands, assert_stops, edited, text

BASE = text("""
    #include <cstdint>
    #include "tile.h"

    static int blocks(int rows, int width) {
      int count = (rows + width - 1) / width;
      int spare = count * width - rows;
      report(count, spare);
      return count;
    }

    void run(float* out, int rows) {
      int grid = blocks(rows, 32);
      fill<float><<<grid, 32>>>(out, rows);
    }
""")
SPARE = "  int spare = count * width - rows;\n"

COMMUTING = {
    "next line": ("adjacent", ("width - 1) /", "width - 1L) /"), ("int spare", "long spare")),
    "includes": (
        "imports",
        ("<cstdint>\n", "<cstdint>\n#include <vector>\n"),
        ("<cstdint>\n", "<cstdint>\n#include <limits>\n"),
    ),
    "arguments": ("lists", ("spare);", "spare, rows);"), ("report(count", "report(stream, count")),
    "parameters": ("tokens", ("out, int rows", "out, int64_t rows"), ("(float* out", "(half* out")),
    "launch": ("tokens", ("(out, rows)", "(out, rows - 1)"), ("fill<float>", "fill<half>")),
    "line breaks": ("formatting", ("spare);", "spare + 1);"), ("report(count, ", "report(count,\n         ")),
    "comment": ("formatting", ("report(count", "report(count + 1"), (");\n  return", "); /* for tuning */\n  return")),
}


@pytest.mark.parametrize("path", ["ops.c", "ops.cpp", "ops.cu"])
@pytest.mark.parametrize(("rule", "theirs", "ours"), COMMUTING.values(), ids=COMMUTING)
def test_both_sides_keep_their_edits(rule, theirs, ours, path):
    assert_lands(BASE, edited(BASE, *theirs), edited(BASE, *ours), edited(BASE, *theirs, *ours), rule, path)


def test_a_guard_takes_the_forks_names_and_indentation():
    upstream = edited(BASE, SPARE, "  if (count < 0) {\n    return 0;\n  }\n" + SPARE)
    fork, expected = (side.replace("  ", "\t").replace("count", "tiles") for side in (BASE, upstream))
    assert_lands(BASE, upstream, fork, expected, "renamed", "ops.cu")


def test_adjacent_rows_of_a_macro_table():
    base = "static const entry table[] = {\n  ENTRY(add, f32)\n  ENTRY(add, f16)\n  ENTRY(mul, f32)\n  nullptr};\n"
    theirs, ours = ("  ENTRY(add, f32)\n  ENTRY(add, f16)\n", "  ENTRY(add)\n"), ("ENTRY(mul, f32)\n", "FAST(mul)\n")
    assert_lands(base, edited(base, *theirs), edited(base, *ours), edited(base, *theirs, *ours), "lists", "ops.cpp")


def test_the_right_overload_is_edited():
    narrow = "int clamp(int x) {\n  trace(x);\n  return limit(x, 255);\n}\n"
    wide = narrow.replace("int", "long")
    fixed = edited(narrow, "255", "127")
    ours = "  trace(x);\n", "  trace(x, 1);\n"
    assert_lands(
        narrow + wide, fixed + wide, wide + edited(narrow, *ours), wide + edited(fixed, *ours), "moved", "ops.cpp"
    )


def test_positional_arguments_added_at_one_place_stop():
    theirs, ours = (edited(BASE, "spare);", f"spare, {name});") for name in ("rows", "width"))
    assert_stops(BASE, theirs, ours, "order matters", "ops.cpp")


def test_a_check_is_not_put_after_the_forks_return():
    base = "int get(Item* item) {\n  if (item) {\n    item = canonical(item);\n  }\n  return use(item);\n}\n"
    upstream = edited(base, "canonical(item);\n", "canonical(item);\n    retain(item);\n")
    assert_stops(base, upstream, edited(base, "item = canonical(item);", "return 0;"), "leaves the block", "ops.c")


@pytest.mark.parametrize(("opens", "closes"), [("#ifdef DEBUG\n", "#endif\n"), ("  if (debug) {\n", "  }\n")])
def test_a_check_that_the_fork_makes_only_at_times_is_not_present(opens, closes):
    check = "  require(count >= 0, count);\n"
    fork = edited(BASE, SPARE, opens + check + closes + SPARE)
    assert_stops(BASE, edited(BASE, SPARE, check + SPARE), fork, "", "ops.cpp")
