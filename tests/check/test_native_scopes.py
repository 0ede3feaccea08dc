"""Scopes, templates, calls and includes in C++. Where g++ is installed, it has to agree with each row."""

import shutil
import subprocess

import pytest

from backport.check.result import check_result
from backport.model.adapter import NO_ADAPTER
from backport.model.change import Change
from backport.model.tree import File
from support.git import encode, memory_tree
from support.merges import edit, edited, text

TREE = {
    "oven.h": text("""
        #pragma once
        #include "units.h"
        int warm_up(int degrees, int minutes = 1);
        template <int Racks> int count_trays(int width) { return Racks * width; }
        template <int Racks> struct oven_size { static const int litres = 9; };
        struct Oven {
          int door;
          int bake(int load);
        };
    """),
    "units.h": "#pragma once\ninline int to_kelvin(int degrees) { return degrees + 273; }\n",
    "timer.h": "#pragma once\ninline int ring_bell(int times) { return times; }\n",
    "oven.cpp": text("""
        #include "oven.h"
        // top
        template <int Heat>
        int roast(int load) {
          int total = load;
          // start
          if (load) {
            int spare = 1;
            total += spare;
          }
          // middle
          return total + Heat + to_kelvin(warm_up(load));
        }
        int Oven::bake(int load) {
          // method
          return roast<2>(load);
        }
        // end
    """),
}


def changed(tree, changes):
    """Each change is made in the one file that has its old text."""
    tree = dict(tree)
    for old, new in changes:
        (path,) = (path for path, source in tree.items() if old in source)
        tree[path] = tree[path].replace(old, new)
    return tree


def compiles(tree, folder):
    for path, source in tree.items():
        (folder / path).write_text(source)
    return subprocess.run(["g++", "-fsyntax-only", "oven.cpp"], cwd=folder, capture_output=True).returncode == 0


def problems(fork, result, before_fix, after_fix, *, with_upstream=True):
    files = {path: File(encode(source)) for path, source in result.items() if source != fork[path]}
    edits = tuple(edit(path, before_fix[path], after_fix[path]) for path in files)
    changes = [Change(edits, tree=memory_tree(after_fix))] if with_upstream else []
    return [(one.kind, one.symbol) for one in check_result(memory_tree(fork), files, NO_ADAPTER, changes)]


RENAME = [("int total = load", "int sum = load"), ("total += spare", "sum += spare"), ("return total", "return sum")]
THIRD_PARAMETER = [("int minutes = 1", "int minutes, int fan"), ("warm_up(load))", "warm_up(load, 1, 0))")]
TIMER = ('#include "oven.h"', '#include "oven.h"\n#include "timer.h"')


def case(name, expected, *, fix, fork=(), upstream=()):
    return pytest.param(fork, upstream, fix, [expected] if expected else [], id=name)


@pytest.mark.parametrize(
    ("forks", "upstreams", "fix", "expected"),
    [
        case("renamed local", None, fix=RENAME),
        case("renamed local in the fork's line", ("still-used", "total"), fix=RENAME, fork=[("// middle", "total++;")]),
        case(
            "renamed local, and the fork has its own",
            None,
            fix=RENAME,
            fork=[("// middle", "for (int total = 0; total < 2; total++) load++;")],
        ),
        case(
            "renamed local, and a member of that name",
            None,
            fix=RENAME,
            fork=[("// middle", "struct { int total; } bill; bill.total = 1;")],
        ),
        case(
            "renamed template parameter",
            ("still-used", "Heat"),
            fix=[("int Heat", "int Gas"), ("+ Heat", "+ Gas")],
            fork=[("// start", "load += Heat * 2;")],
        ),
        case(
            "template parameter that only upstream has",
            ("missing-identifier", "Fan"),
            fix=[("// middle", "total += Fan;")],
            upstream=[("int Heat", "int Heat, int Fan = 0")],
        ),
        case(
            "local whose block has ended",
            ("missing-identifier", "spare"),
            fix=[("// middle", "total -= spare;")],
            upstream=[("    int spare = 1;\n", ""), ("// start", "int spare = 1;")],
        ),
        case(
            "local that the fork declares further down",
            ("missing-identifier", "late"),
            fix=[("// start", "total += late;")],
            upstream=[("int total = load;", "int total = load, late = 1;")],
            fork=[("// middle", "int late = 1;")],
        ),
        case(
            "upstream's local is the fork's member",
            None,
            fix=[("// method", "load += door;")],
            upstream=[("Oven::bake(int load) {", "Oven::bake(int load) {\n  int door = 1;")],
        ),
        case(
            "local that becomes a global",
            None,
            fix=[("  int total = load;\n", ""), ("// top", "int total;")],
            fork=[("// middle", "total++;")],
        ),
        case(
            "bindings, captures and loops",
            None,
            fix=[("// middle", "int two[2] = {}; auto [a, b] = two; for (int c : two) [d = a + c] { return d; }();")],
        ),
        case(
            "both sides declare a local",
            ("duplicate-definition", "extra"),
            fix=[("// middle", "int extra = 2;")],
            fork=[("// start", "int extra = 1;")],
        ),
        case("a local in an inner block", None, fix=[("// middle", "{ int x = 2; }")], fork=[("// start", "int x;")]),
        case(
            "both sides add a field",
            ("duplicate-definition", "lamp"),
            fix=[("  int door;", "  bool lamp;\n  int door;")],
            fork=[("  int bake(int load);", "  int bake(int load);\n  int lamp;")],
        ),
        case("a prototype twice", None, fix=[("// top", "int cool(int);")], fork=[("// end", "int cool(int);")]),
        case("specialisation", None, fix=[("// end", "template <> struct oven_size<2> {};")]),
        case(
            "specialisation without its template",
            ("missing-identifier", "GrillSize"),
            fix=[("// end", "template <> struct GrillSize<2> {};")],
            upstream=[("struct Oven {", "template <int N> struct GrillSize {};\nstruct Oven {")],
        ),
        case(
            "method that the fork's class does not declare",
            ("missing-identifier", "grill"),
            fix=[("// end", "int Oven::grill(int load) { return load; }")],
            upstream=[("  int door;", "  int door;\n  int grill(int load);")],
        ),
        case(
            "function that the fork defines further down",
            ("missing-identifier", "rest_dough"),
            fix=[("// middle", "total += rest_dough(1);")],
            upstream=[("// top", "int rest_dough(int hours) { return hours; }")],
            fork=[("// end", "int rest_dough(int hours) { return hours; }")],
        ),
        case(
            "header that only upstream includes",
            ("missing-identifier", "ring_bell"),
            fix=[("// middle", "ring_bell(1);")],
            upstream=[TIMER],
        ),
        case(
            "header that the fork includes through another",
            None,
            fix=[("// middle", "ring_bell(1);")],
            upstream=[TIMER],
            fork=[("inline int to_kelvin", '#include "timer.h"\ninline int to_kelvin')],
        ),
        case(
            "removed include that the fork's line needs",
            ("still-used", "ring_bell"),
            fix=[TIMER[::-1]],
            upstream=[TIMER],
            fork=[TIMER, ("// middle", "ring_bell(1);")],
        ),
        case("removed include that nothing needs", None, fix=[TIMER[::-1]], upstream=[TIMER], fork=[TIMER]),
        case("default argument", None, fix=[("// middle", "warm_up(count_trays<2>(load), oven_size<1>::litres);")]),
        case(
            "argument that only upstream's function takes",
            ("bad-call", "warm_up"),
            fix=[("// middle", "warm_up(load, (1, 2), (load < 2));")],
            upstream=THIRD_PARAMETER,
        ),
        case(
            "the same in a macro",
            ("bad-call", "warm_up"),
            fix=[("// middle", "#define WARM(x) \\\n  warm_up(x, 1, \\\n  2)\n  WARM(load);")],
            upstream=THIRD_PARAMETER,
        ),
        case(
            "the fork has an overload",
            None,
            fix=[("// middle", "warm_up(load, 1, 2);")],
            upstream=THIRD_PARAMETER,
            fork=[("// top", "int warm_up(int, int, int);")],
        ),
        case("new parameter", None, fix=THIRD_PARAMETER),
        case(
            "new parameter, and the fork's own call",
            ("still-used", "warm_up"),
            fix=THIRD_PARAMETER,
            fork=[("// method", "warm_up(door);")],
        ),
        case(
            "template argument that only upstream's function takes",
            ("bad-call", "count_trays"),
            fix=[("// middle", "count_trays<1, true>(load);")],
            upstream=[("<int Racks> int count_trays", "<int Racks, bool Deep> int count_trays")],
        ),
    ],
)
def test_a_fix_on_a_fork_that_has_drifted(forks, upstreams, fix, expected, tmp_path):
    fork, before_fix = changed(TREE, forks), changed(TREE, upstreams)
    result, after_fix = changed(fork, fix), changed(before_fix, fix)

    assert problems(fork, result, before_fix, after_fix) == expected
    assert problems(before_fix, after_fix, before_fix, after_fix) == []
    assert problems(before_fix, after_fix, before_fix, after_fix, with_upstream=False) == []
    if shutil.which("g++"):
        assert compiles(after_fix, tmp_path)
        assert compiles(result, tmp_path) == (not expected)


def test_a_renamed_local_is_missed_without_upstreams_files_too():
    fork = changed(TREE, [("// middle", "total++;")])

    assert problems(fork, changed(fork, RENAME), TREE, TREE, with_upstream=False) == [("still-used", "total")]


def test_a_header_may_rely_on_what_its_includer_includes():
    upstream = changed(TREE, [("inline int to_kelvin", '#include "timer.h"\ninline int to_kelvin')])
    fork = changed(TREE, [('#include "oven.h"', '#include "timer.h"\n#include "oven.h"')])
    fix = [("degrees + 273", "ring_bell(degrees)")]

    assert problems(fork, changed(fork, fix), upstream, changed(upstream, fix)) == []
    assert problems(TREE, changed(TREE, fix), upstream, changed(upstream, fix)) == [("missing-identifier", "ring_bell")]


def test_a_kernel_launch_is_a_call():
    fork = {
        "fill.cu": text("""
            template <typename T>
            __global__ void __launch_bounds__(256)
            fill_rows(T* rows, int count) {}
            void fill(float* rows) {
              // launch
            }
        """)
    }
    upstream = {"fill.cu": edited(fork["fill.cu"], "int count", "int count, int stride")}
    fix = [("// launch", "fill_rows<float><<<1, 32, 0>>>(rows, 8, 2);")]

    assert problems(fork, changed(fork, fix), upstream, changed(upstream, fix)) == [("bad-call", "fill_rows")]
