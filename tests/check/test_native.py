"""Edge cases of the checks of C, C++ and CUDA."""

import pytest

from backport.check.result import check_result
from backport.model.adapter import NO_ADAPTER
from backport.model.change import Change, FileChange
from backport.model.tree import File
from backport.patch.diffs import hunks_between
from support.git import encode, memory_tree
from support.merges import edit, edited, text

HEADER = text("""
    #pragma once
    #define PKG_WIDTH 4
    namespace pkg {
    inline int scale_rows(int value) { return value; }
    struct RowSpan { int first_row; };
    }
""")
SOURCE = text("""
    #include "rows.h"

    int run(int n) {
      // body
      return pkg::scale_rows(n * PKG_WIDTH);
    }
    // end
""")
FORK = {"csrc/rows.h": HEADER, "csrc/run.cu": SOURCE, "csrc/config.h.in": "", "CMakeLists.txt": "-DPKG_DEBUG=1\n"}


def kinds(files, fork=FORK, changes=()):
    after = {path: None if data is None else File(encode(data)) for path, data in files.items()}
    return [problem.kind for problem in check_result(memory_tree(fork), after, NO_ADAPTER, changes)]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("lines", "kind"),
    [
        ("if (n) {", "syntax-error"),
        ("n = n +;\n  n = 2;", "syntax-error"),
        ("n = 1\n  n = 2;", "syntax-error"),
        ("/* not closed", "syntax-error"),
        ("#ifdef PKG_WIDTH", "syntax-error"),
        ("#ifdef PKG_OTHER\n  n = 1;\n#else\n  n = 2;\n#endif", None),
        ("#if defined(PKG_OTHER)\n  n = 1;\n#endif", None),
        ("n = (1'000) + (2'000);", None),
        ("n = L'(' + '{';", None),
        ('printf("{ pkg::absent_rows(");', None),
        ('printf(R"(}" pkg::absent_rows)");', None),
        ("// pkg::absent_rows( \\\n  {", None),
        ("fill<<<1, 32>>>(n);", None),
        ("n = pkg::absent_rows(n);", "missing-identifier"),
        ("n = absent_rows(n);", "missing-identifier"),
        ("n = absent_rows(undefined_count);", "missing-identifier"),
        ("n = PKG_HEIGHT;", "missing-identifier"),
        ("n = PKG_DEBUG;", None),
        ("n = INT_MAX + static_cast<int64_t>(n) + __shfl_sync(0, n, 0);", None),
        ("n = std::bit_width(n) + at::cuda::warp_size();", None),
        ("auto twice_over = [](int x) { return x; };\n  n = twice_over(n);", None),
        ("n = pkg::RowSpan{}.first_row;", None),
        ("for (int row : {1}) n++;\n  for (int row : {2}) n--;", None),
        ("std::vector<int> low_rows(n), high_rows(n);", None),
    ],
)
def test_lines_in_a_function(lines, kind, ending):
    before, after = (one.replace("\n", ending) for one in (SOURCE, edited(SOURCE, "// body", lines)))

    assert kinds({"csrc/run.cu": after}, FORK | {"csrc/run.cu": before}) == ([kind] if kind else [])


@pytest.mark.parametrize(
    ("lines", "kind"),
    [
        ('#include "absent.h"', "missing-header"),
        ('#  include "../csrc/rows.h"', None),
        ('#include "config.h"', None),
        ('#include "cutlass/gemm.h"', None),
        ("#include <absent.h>", None),
        ('/*\n#include "absent.h"\n*/', None),
        ('#if __has_include("absent.h")\n#include "absent.h"\n#endif', None),
        ("int run(int n) { return 0; }", "duplicate-definition"),
        ("int run(long n) { return 0; }", None),
        ("int run(int n);", None),
        ("namespace other {\nint run(int n) { return 0; }\n}", None),
        ("#ifdef A\nint walk() { return 0; }\n#else\nint walk() { return 1; }\n#endif", None),
        ("struct Tile { int x; };\nstruct Tile { int x; };", "duplicate-definition"),
        (
            "template <int N>\nint walk() { return N; }\ntemplate <int N>\nint walk() { return N; }",
            "duplicate-definition",
        ),
        ("template <int N>\nint walk() { return N; }\ntemplate <bool B>\nint walk() { return B; }", None),
    ],
)
def test_lines_at_the_top_level(lines, kind):
    assert kinds({"csrc/run.cu": edited(SOURCE, "// end", lines)}) == ([kind] if kind else [])


@pytest.mark.parametrize(
    ("header", "is_broken"),
    [
        (None, True),
        (edited(HEADER, "PKG_WIDTH", "PKG_COLUMNS"), True),
        (edited(HEADER, "scale_rows", "scale_all"), True),
        (edited(HEADER, "RowSpan", "Span"), False),
        (edited(HEADER, "PKG_WIDTH 4", "PKG_WIDTH 8"), False),
    ],
)
def test_nothing_that_the_fork_uses_may_go(header, is_broken):
    assert set(kinds({"csrc/rows.h": header})) == ({"still-used"} if is_broken else set())


def test_a_definition_may_move_to_another_header():
    define = "#define PKG_WIDTH 4\n"

    assert kinds({"csrc/rows.h": edited(HEADER, define, '#include "width.h"\n'), "csrc/width.h": define}) == []


def test_a_variable_that_only_upstreams_function_declares_is_missing():
    theirs = edited(SOURCE, "// body", "int limit = 8;\n  // body")
    fix = ("// body", "if (n > limit) return 0;")
    changes = [Change((edit("csrc/run.cu", theirs, edited(theirs, *fix)),))]

    assert kinds({"csrc/run.cu": edited(SOURCE, *fix)}, changes=changes) == ["missing-identifier"]
    assert kinds({"csrc/run.cu": edited(theirs, *fix)}, FORK | {"csrc/run.cu": theirs}, changes) == []


@pytest.mark.parametrize(
    ("above", "expected"), [("std::pair<int, int>", []), ("int first_row;", ["missing-identifier"])]
)
def test_a_type_may_stand_on_the_line_above_its_function(above, expected):
    source = edited(SOURCE, "// body", f"{above}\nsplit_rows(n);")

    assert kinds({"csrc/run.cu": source}) == expected


@pytest.mark.parametrize("head", ["static int *\n", "  long\n  ", "__global__ void __launch_bounds__(512, 1) "])
def test_a_function_with_a_new_head_is_not_taken_away(head):
    old = edited(SOURCE, "// end", "static int\nfirst_row(int n)\n{ return n; }\nvoid walk() { first_row(1); }")
    new = edited(old, "static int\nfirst_row(int n)", f"{head}first_row(long n)")

    assert kinds({"csrc/run.cu": new}, {"csrc/run.cu": old}) == []


@pytest.mark.parametrize(
    ("extension", "use"),
    [
        ("#define LIB_OWN 1\nint own() { return LIB_FIRST; }", "n = LIB_SECOND;"),
        ('#include "lib/core.h"\nnamespace lib {\nint own();\n}', "n = lib::second_value;"),
    ],
)
def test_a_library_that_the_fork_extends_stays_a_library(extension, use):
    assert kinds({"csrc/run.cu": edited(SOURCE, "// body", use)}, FORK | {"csrc/lib.h": extension}) == []


def test_what_the_parser_cannot_read_in_a_patchs_own_lines_is_no_error():
    new = edited(SOURCE, "// body", 'SECTION("rows")\n  {\n  }')
    patch = Change((FileChange("csrc/run.cu", "csrc/run.cu", hunks=hunks_between("", encode(SOURCE), encode(new))),))

    assert kinds({"csrc/run.cu": new}) == ["syntax-error"]
    assert kinds({"csrc/run.cu": new}, changes=[patch]) == []
    spoilt = edited(new, "int n) {", "int n) {\n  n = n +;\n  n++;")
    assert kinds({"csrc/run.cu": spoilt}, changes=[patch]) == ["syntax-error"]


@pytest.mark.parametrize(("folder", "expected"), [("include/thrust", ["missing-identifier"]), ("csrc", [])])
def test_a_well_known_namespace_is_the_projects_own_within_that_library(folder, expected):
    old = "int rows() {\n  return 1;\n}\n"
    path, new = f"{folder}/rows.cu", edited(old, "1;", "thrust::count_devices();")
    upstream = memory_tree({path: new, f"{folder}/devices.h": "int count_devices();\n"})
    assert kinds({path: new}, {path: old}, [Change((edit(path, old, new),), tree=upstream)]) == expected
