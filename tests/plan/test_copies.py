import textwrap

import pytest

from backport.model.change import Change, FileChange
from backport.patch.diffs import hunks_between
from backport.plan.copies import find_faulty_copies, fix_faulty_copies
from support.git import memory_tree
from support.merges import edit, edited, text

PAGES = "def pages(count, size):\n    whole = count // size\n    return whole\n"
ROUND_UP = ("count // size", "-(-count // size)")
PAGES_SM70 = edited(PAGES, "def pages", "def pages_sm70")
RESET = "def reset(pool):\n    for page in pool.pages:\n        page.rows.clear()\n"

GATHER = text("""
    @triton.jit
    def gather_rows(source_ptr, index_ptr, out_ptr, width, BLOCK: tl.constexpr):
        row = tl.program_id(0)
        columns = tl.arange(0, BLOCK)
        slot = tl.load(index_ptr + row)
        values = tl.load(source_ptr + slot * width + columns, mask=columns < width)
        tl.store(out_ptr + row * width + columns, values, mask=columns < width)
""")
WIDEN = ("tl.load(index_ptr + row)", "tl.load(index_ptr + row).to(tl.int64)")
SKIP_PADDING = ("    values =", "    if slot < 0:\n        return\n    values =")
GATHER_SM70 = edited(GATHER, "gather_rows", "gather_rows_sm70", "columns, values,", "columns, values.to(tl.float16),")

SCALE = text("""
    template <typename T>
    __global__ void scale_rows(T* out, const T* in, const float* scales, int width) {
      const int row = blockIdx.x;
      const int offset = row * width;
      for (int i = threadIdx.x; i < width; i += blockDim.x) {
        out[offset + i] = in[offset + i] * scales[row];
      }
    }
""")
WIDEN_OFFSET = ("const int offset = row * width", "const int64_t offset = int64_t{row} * width")


def fork(original, fix, own, path="ops.py", as_hunks=False, upstream=None):
    """The fix's changes, and a tree with the fix in it. The fork's `own` text for `path` follows the original."""
    fixed = edited(original, *fix)
    file = edit(path, original, fixed)
    if as_hunks:
        file = FileChange(path, path, hunks=hunks_between(path, file.old, file.new))
    tree = memory_tree({**own, path: fixed + own.get(path, "")})
    return [Change((file,), tree=None if upstream is None else memory_tree({**upstream, path: fixed}))], tree


def named(*args, **options):
    return [(copy.path, copy.definition) for copy in find_faulty_copies(*fork(*args, **options))]


def renamed(source, **names):
    for old, new in names.items():
        source = source.replace(old, new)
    return source


COPIES = {
    "short, and named after the original": (PAGES, ROUND_UP, PAGES_SM70),
    "short, and equal under another name": (PAGES, ROUND_UP, edited(PAGES, "def pages", "def blocks")),
    "under the same name": (PAGES, ROUND_UP, PAGES),
    "a kernel with a change of its own": (GATHER, WIDEN, GATHER_SM70),
    "a kernel under an unrelated name": (GATHER, WIDEN, edited(GATHER_SM70, "gather_rows_sm70", "volta_pick")),
    "a fix that only adds lines": (GATHER, SKIP_PADDING, GATHER_SM70),
    "a fix that adds a line after the last block": (
        RESET,
        ("clear()\n", "clear()\n    pool.size = 0\n"),
        edited(RESET, "reset", "reset_sm70"),
    ),
    "a fix that only removes a line": (
        edited(GATHER, *SKIP_PADDING),
        SKIP_PADDING[::-1],
        edited(GATHER_SM70, *SKIP_PADDING),
    ),
    "a fix of a default": (edited(PAGES, "size)", "size=8)"), ("=8", "=16"), edited(PAGES_SM70, "size)", "size=8)")),
    "with a docstring and a comment": (
        PAGES,
        ROUND_UP,
        edited(PAGES_SM70, "    whole =", '    """Old."""\n    # V100\n    whole ='),
    ),
}


@pytest.mark.parametrize("as_hunks", [False, True], ids=["commit", "patch"])
@pytest.mark.parametrize(("original", "fix", "copy"), COPIES.values(), ids=COPIES)
def test_a_copy_is_named_and_takes_the_fix(original, fix, copy, as_hunks):
    changes, tree = fork(original, fix, {"volta.py": f"import triton\n\n\n{copy}"}, as_hunks=as_hunks)

    [found] = find_faulty_copies(changes, tree)
    merged, [fixed] = fix_faulty_copies(changes, tree)

    assert (found.path, found.fixed, fixed.fixed) == ("volta.py", False, True)
    assert tree.read("volta.py").data.decode().splitlines()[found.line - 1].startswith(f"def {found.definition}(")
    assert f"def {found.copy_of}(" in original
    assert merged.files["volta.py"].data.decode() == f"import triton\n\n\n{edited(copy, *fix)}"
    assert [(hunk.method, hunk.rule, hunk.definition) for hunk in merged.hunks] == [
        ("resolved", "copy", found.definition)
    ]


@pytest.mark.parametrize(
    ("path", "original", "fix", "names"),
    [
        ("ops.py", PAGES, ROUND_UP, {"pages": "pages_sm70", "count": "tokens", "size": "page", "whole": "full"}),
        ("ops.py", GATHER, WIDEN, {"gather_rows": "pick", "slot": "where", "index_ptr": "table"}),
        ("ops.cu", SCALE, WIDEN_OFFSET, {"scale_rows": "scale_sm70", "offset": "start", "width": "hidden"}),
    ],
)
def test_a_copy_with_renamed_variables_takes_the_fix_in_its_own_names(path, original, fix, names):
    changes, tree = fork(original, fix, {f"volta/{path}": renamed(original, **names)}, path)

    merged, copies = fix_faulty_copies(changes, tree)

    assert [copy.fixed for copy in copies] == [True]
    assert merged.files[f"volta/{path}"].data.decode() == renamed(edited(original, *fix), **names)


NO_COPIES = {
    "in a test": {"tests/test_volta.py": GATHER_SM70},
    "in the tool's own folder": {".backport/patches/1/check.py": GATHER_SM70},
    "in a string": {"volta.py": f'SOURCE = """\n{GATHER_SM70}"""\n'},
    "in comments": {"volta.py": textwrap.indent(GATHER_SM70, "# ")},
    "fixed already": {"volta.py": edited(GATHER_SM70, *WIDEN)},
    "fixed in other words": {"volta.py": edited(GATHER_SM70, "index_ptr + row)", "index_ptr + row).cast(tl.int64)")},
    "the old line only in a comment": {"volta.py": edited(GATHER_SM70, "    slot = ", "    slot = row  # slot = ")},
    "another variable in the old line": {"volta.py": edited(GATHER_SM70, "index_ptr + row", "index_ptr + width")},
    "one common line": {
        "volta.py": text("""
            @triton.jit
            def count_slots(index_ptr, totals_ptr, BLOCK: tl.constexpr):
                row = tl.program_id(0)
                slot = tl.load(index_ptr + row)
                tl.atomic_add(totals_ptr + slot, 1)
        """)
    },
}


@pytest.mark.parametrize("own", NO_COPIES.values(), ids=NO_COPIES)
def test_what_is_no_faulty_copy(own):
    assert named(GATHER, WIDEN, own) == []


def test_a_short_function_of_the_same_shape_is_no_copy():
    ratio = renamed(PAGES, pages="heads_per_rank", count="heads", size="ranks")

    assert named(PAGES, ROUND_UP, {"ops.py": f"\n\n{ratio}"}) == []


def test_a_copy_that_has_the_added_guard_further_up_is_not_faulty():
    guarded = edited(
        GATHER_SM70, "    columns = tl.arange(0, BLOCK)\n", "", "    values =", "    columns = 0\n    values ="
    )

    assert (
        named(
            GATHER,
            SKIP_PADDING,
            {"volta.py": edited(guarded, "    columns = 0", "    if slot < 0:\n        return\n    columns = 0")},
        )
        == []
    )


@pytest.mark.parametrize(
    "fix", [("    row =", "    # One row each.\n    row ="), ("(0, BLOCK)", "(\n        0,\n        BLOCK,\n    )")]
)
def test_a_change_of_comments_or_layout_searches_nothing(fix):
    changes, tree = fork(GATHER, fix, {"volta.py": GATHER_SM70})
    tree.search = None

    assert find_faulty_copies(changes, tree) == []


@pytest.mark.parametrize("path", ["volta.py", "python/engine/volta.py"])
def test_a_sibling_that_upstream_left_unfixed_is_not_the_forks_copy(path):
    own = {"volta.py": f"{GATHER_SM70}\n\n{edited(GATHER_SM70, 'sm70', 'sm75')}"}

    assert named(GATHER, WIDEN, own, upstream={path: GATHER_SM70}) == [("volta.py", "gather_rows_sm75")]


def test_a_sibling_in_upstreams_fixed_file_is_not_the_forks_copy():
    fix = (f"{PAGES}\n\n", f"{edited(PAGES, *ROUND_UP)}\n\n")

    assert named(f"{PAGES}\n\n{PAGES_SM70}", fix, {}) == []


def test_a_copy_of_the_whole_file_in_another_folder_is_named():
    assert named(GATHER, WIDEN, {"volta/ops.py": GATHER}, upstream={}) == [("volta/ops.py", "gather_rows")]


def test_a_second_definition_under_the_same_name_is_named():
    assert named(PAGES, ROUND_UP, {"ops.py": f"\n\nif OLD_GPU:\n{textwrap.indent(PAGES, '    ')}"}) == [
        ("ops.py", "pages")
    ]


def test_several_copies_in_the_fixed_file_take_the_fix_and_the_import_that_it_needs():
    method = textwrap.indent(edited(PAGES_SM70, "(count", "(self, count"), "    ")
    own = f"import os\n\n\n{PAGES_SM70}\n\nclass Volta:\n{method}".replace("\n", "\r\n")
    fix = ("def pages", "import math\n\n\ndef pages", "count // size", "math.ceil(count / size)")

    merged, copies = fix_faulty_copies(*fork(PAGES, fix, {"volta.py": own}))

    assert [(copy.definition, copy.fixed) for copy in copies] == [("pages_sm70", True), ("Volta.pages_sm70", True)]
    wanted = own.replace("count // size", "math.ceil(count / size)").replace("import os", "import math\r\nimport os")
    assert merged.files["volta.py"].data.decode() == wanted


def test_a_copy_that_cannot_take_the_whole_fix_is_a_conflict_and_stays_as_it_is():
    fix = (*WIDEN, "columns, values,", "columns, values.to(tl.float32),")

    merged, [copy] = fix_faulty_copies(*fork(GATHER, fix, {"volta.py": GATHER_SM70}))

    [conflict] = merged.conflicts
    assert (merged.files, merged.hunks, copy.fixed) == ({}, [], False)
    assert (conflict.path, conflict.definition) == ("volta.py", "gather_rows_sm70")
    assert "a copy of gather_rows, cannot take the fix" in conflict.message


def test_a_series_counts_as_one_fix():
    first, second = edited(PAGES, "count // size", "count // size + 1"), edited(PAGES, *ROUND_UP)
    changes = [Change((edit("ops.py", PAGES, first),)), Change((edit("ops.py", first, second),))]

    merged, _ = fix_faulty_copies(changes, memory_tree({"ops.py": second, "volta.py": PAGES_SM70}))

    assert merged.files["volta.py"].data.decode() == edited(PAGES_SM70, *ROUND_UP)


def test_a_sibling_that_upstream_wrote_after_the_fix_is_not_the_forks_copy():
    changes, tree = fork(GATHER, WIDEN, {"volta.py": GATHER_SM70}, upstream={})

    assert len(find_faulty_copies(changes, tree)) == 1
    assert find_faulty_copies(changes, tree, memory_tree({"volta.py": GATHER_SM70})) == []


def test_a_stub_with_a_long_signature_is_no_copy_of_another():
    def stub(name, *parameters):
        listed = "".join(f"    {parameter}: torch.Tensor,\n" for parameter in parameters)
        return f"def {name}(\n{listed}) -> torch.Tensor:\n    return torch.empty_like({parameters[0]})\n"

    original = stub("route_fake", "logits", "bias", "weights", "scales", "out", "offsets")
    other = stub("reduce_fake", "tiles", "locks", "partial", "sums", "flags", "rows")

    assert (
        named(
            original, ("    bias: torch.Tensor,\n", "    bias: torch.Tensor,\n    eps: float,\n"), {"volta.py": other}
        )
        == []
    )


@pytest.mark.parametrize(
    ("fix", "is_faulty"),
    [
        (("count: int", "count: int | None"), False),
        (("-> tuple[int, int]", "-> int"), False),
        (("size: int = 8", "size: int = 16"), True),
        (("key=lambda x: x", "key=lambda x: -x"), True),
        (("BLOCK: int", "BLOCK: tl.constexpr"), True),
    ],
)
def test_a_change_of_annotations_alone_repairs_nothing_outside_triton(fix, is_faulty):
    heading = "(count: int, BLOCK: int, size: int = 8, key=lambda x: x) -> tuple[int, int]"
    original, copy = (edited(one, "(count, size)", heading) for one in (PAGES, PAGES_SM70))

    assert named(original, fix, {"volta.py": copy}) == [("volta.py", "pages_sm70")] * is_faulty
