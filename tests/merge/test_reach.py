"""A fix goes into all the code that callers can reach, and into no other. What only moved is not deleted."""

import textwrap

import pytest

from backport.merge.files import merge_change
from backport.model.change import Change
from support.git import memory_tree
from support.merges import FORMS, answer, as_images, edit, merge_into

each_form = pytest.mark.parametrize("form", FORMS)

PYTHON = "def blocks(tokens, size):\n    check(tokens)\n    count = tokens // size\n    return count\n"
CUDA = "int blocks(int tokens, int size) {\n  check(tokens);\n  int count = tokens / size;\n  return count;\n}\n"
FAULTY = {"ops.py": PYTHON, "ops.cu": CUDA}


def fixed(code):
    return code.replace("= tokens /", "= (tokens + size - 1) /")


def laid_out(layout, live, other):
    """`layout` has `{live}` for code that callers reach and `{other}` for code that they do not."""
    parts = {"live": live, "other": other}
    return layout.format(**parts, **{f"deep_{name}": textwrap.indent(code, "    ") for name, code in parts.items()})


LAYOUTS = {
    "if and else": ("ops.py", "if OLD:\n{deep_live}else:\n{deep_live}"),
    "try and except": ("ops.py", "try:\n    import fast\n{deep_live}except ImportError:\n{deep_live}"),
    "replaced on some machines": ("ops.py", "{live}\n\nif OLD:\n{deep_live}"),
    "kept under another name": ("ops.py", "{live}\n\nplain = blocks\n\n\n{live}"),
    "the later of two": ("ops.py", "{other}\n\n{live}"),
    "after a dead copy": ("ops.py", "if False:\n{deep_other}\n\n{live}"),
    "after a quoted copy": ("ops.py", "OLD = '''\n{other}'''\n\n\n{live}"),
    "beside a stub": (
        "ops.py",
        "if GPU:\n{deep_live}else:\n    def blocks(tokens, size):\n        raise Unsupported\n",
    ),
    "beside overloads": ("ops.py", "@overload\ndef blocks(tokens: int, size: int) -> int: ...\n\n\n{live}"),
    "#ifdef and #else": ("ops.cu", "#ifdef ROCM\n{live}#else\n{live}#endif\n"),
    "three sides": ("ops.cu", "#if SM70\n{live}#elif SM80\n{live}#else\n{live}#endif\n"),
    "after #if 0": ("ops.cu", "#if 0\n{other}#else\n{live}#endif\n"),
    "after a comment": ("ops.cu", "/*\n{other}*/\n{live}"),
    "beside a C++ overload": ("ops.cu", "{live}\nint blocks(Request& r) {{\n  return blocks(r.tokens, r.size);\n}}\n"),
}


@each_form
@pytest.mark.parametrize(("path", "layout"), LAYOUTS.values(), ids=LAYOUTS)
def test_the_fix_lands_in_each_definition_that_callers_reach(form, path, layout):
    base = FAULTY[path]
    merged = merge_into(form, path, base, fixed(base), {path: laid_out(layout, base, base)})
    assert not merged.conflicts
    assert merged.files[path].data.decode() == laid_out(layout, fixed(base), base)
    assert answer(form, path, base, fixed(base), {path: laid_out(layout, fixed(base), base)}) == "present"


@each_form
def test_a_definition_that_the_fix_does_not_fit_is_named(form):
    reworded = PYTHON.replace("tokens // size", "divmod(tokens, size)[0]")
    fork = laid_out("if OLD:\n{deep_other}else:\n{deep_live}", fixed(PYTHON), reworded)
    (conflict,) = merge_into(form, "ops.py", PYTHON, fixed(PYTHON), {"ops.py": fork}).conflicts
    assert conflict.definition == "blocks"


@each_form
def test_a_property_setter_does_not_take_the_getters_fix(form):
    getter = "class Pool:\n    @property\n    def size(self):\n        self.check()\n        return self.pages{}\n"
    setter = "\n    @size.setter\n    def size(self, pages):\n        self.check()\n        self.pages = pages\n"
    base, upstream = getter.format(""), getter.format(" + 1")
    assert merge_into(form, "ops.py", base, upstream, {"ops.py": base + setter}).files["ops.py"].data == (
        (upstream + setter).encode()
    )


def test_a_definition_that_upstream_leaves_as_it_is_stays_so():
    layout = "#ifdef ROCM\n{other}#else\n{live}#endif\n"
    base, upstream = laid_out(layout, CUDA, CUDA), laid_out(layout, fixed(CUDA), CUDA)
    merged = merge_into(as_images, "ops.cu", base, upstream, {"ops.cu": f"#pragma once\n{base}"})
    assert merged.files["ops.cu"].data.decode() == f"#pragma once\n{upstream}"


@each_form
def test_code_that_is_dead_upstream_too_takes_its_fix(form):
    base = f"#if 0\n{CUDA}#endif\n"
    merged = merge_into(form, "ops.cu", base, fixed(base), {"ops.cu": f"#pragma once\n{base}"})
    assert merged.files["ops.cu"].data.decode() == f"#pragma once\n{fixed(base)}"


@each_form
def test_source_in_a_string_takes_its_fix(form):
    base = f'KERNEL = """\n// Compiled on first use.\n{CUDA}\n// End.\n"""\n'
    merged = merge_into(form, "ops.py", base, fixed(base), {"ops.py": f"import os\n{base}"})
    assert merged.files["ops.py"].data.decode() == f"import os\n{fixed(base)}"
    assert answer(form, "ops.py", base, fixed(base), {"ops.py": f"import os\n{fixed(base)}"}) == "present"


@each_form
@pytest.mark.parametrize("path", FAULTY)
@pytest.mark.parametrize("copy", ["tests/{}", "kit/test_{}"])
def test_a_tests_copy_does_not_take_the_fix(form, path, copy):
    assert answer(form, path, FAULTY[path], fixed(FAULTY[path]), {copy.format(path): FAULTY[path]}) == "conflict"


FINISH = (
    "def finish(pool, job):\n    pool.mark(job)\n{}    job.done = True\n    a()\n    b()\n    c()\n{}    return job\n"
)
NATIVE = "void finish(Pool& pool, Job& job) {{\n  pool.mark(job);\n{}  job.done = true;\n  a();\n  b();\n  c();\n{}}}\n"
REMOVED = {"ops.py": (FINISH, "    pool.unpin(job.blocks)\n"), "ops.cu": (NATIVE, "  pool.unpin(job.blocks);\n")}
TIDY = "def tidy(p, j):\n    p.unpin(j.blocks)\n"
NATIVE_TIDY = "void tidy(Pool& pool, Job& job) {\n  pool.unpin(job.blocks);\n}\n"
# The fork's own line at the end of the function, its further code by file, and whether the line is deleted.
DELETIONS = {
    "further down": ("ops.py", "    pool.unpin(job.blocks)\n", {}, False),
    "under a condition": ("ops.py", "    if job.blocks:\n        self.pool.unpin(job.blocks, True)\n", {}, False),
    "in a helper": ("ops.py", "    tidy(pool, job)\n", {"ops.py": TIDY}, False),
    "in another module": ("ops.py", "    util.tidy(pool, job)\n", {"util.py": TIDY}, False),
    "native, further down": ("ops.cu", "  if (job.pinned) pool.unpin(job.blocks);\n", {}, False),
    "native, in a header": ("ops.cu", "  tidy(pool, job);\n", {"util.h": NATIVE_TIDY}, False),
    "a helper that it does not call": ("ops.py", "    log(job)\n", {"util.py": TIDY}, True),
    "a helper that does something else": (
        "ops.py",
        "    tidy(pool, job)\n",
        {"util.py": TIDY.replace("unp", "p")},
        True,
    ),
    "another call on the same object": ("ops.cu", "  pool.wake(job.blocks);\n", {}, True),
}


@each_form
@pytest.mark.parametrize(("path", "own", "more", "is_deleted"), DELETIONS.values(), ids=DELETIONS)
def test_code_that_moved_is_not_deleted(form, path, own, more, is_deleted):
    template, line = REMOVED[path]
    files = {**more, path: more.get(path, "") + template.format("", own)}
    found = answer(form, path, template.format(line, ""), template.format("", ""), files)
    assert found == ("present" if is_deleted else "conflict")


@each_form
@pytest.mark.parametrize("path", FAULTY)
def test_a_function_that_moved_to_another_file_is_not_deleted(form, path):
    rest = REMOVED[path][0].format("", "")
    base, own = f"{rest}\n\n{FAULTY[path]}", f"\n{rest}"
    assert answer(form, path, base, rest, {path: own, f"new_{path}": FAULTY[path]}) == "conflict"
    assert answer(form, path, base, rest, {path: own, f"tests/{path}": FAULTY[path]}) == "present"


CALLER = "def step(pool, job):\n    finish(pool, job)\n{}    pool.tick()\n"


@pytest.mark.parametrize("home", ["ops.py", "loop.py"])
def test_a_line_that_moved_to_the_caller_is_not_deleted(home):
    line = REMOVED["ops.py"][1]

    def tree(in_finish, in_caller):
        files = {"ops.py": FINISH.format(in_finish, "")}
        return {**files, home: files.get(home, "") + CALLER.format(in_caller)}

    def conflicts(upstream_caller):
        old, new = tree(line, upstream_caller), tree("", upstream_caller)
        change = Change((edit("ops.py", old["ops.py"], new["ops.py"]),), tree=memory_tree(new))
        fork = {path: f"import os\n{code}" for path, code in tree("", line).items()}
        return merge_change(change, memory_tree(fork)).conflicts

    assert "moved" in conflicts(upstream_caller="")[0].message
    assert conflicts(upstream_caller=line) == []


STEP = {
    "ops.py": "def step(batch):\n    begin(batch)\n{}    run(batch)\n",
    "ops.cu": "void step(Batch& batch) {{\n  begin(batch);\n{}  run(batch);\n}}\n",
}
CLEAR = {"ops.py": "    clear(batch)\n", "ops.cu": "  clear(batch);\n"}
CONFINED = [
    ("ops.py", "    if ROCM:\n        clear(batch)\n"),
    ("ops.py", "    with suppress(Busy):\n        clear(batch)\n"),
    ("ops.py", "    try:\n        clear(batch)\n    except Busy:\n        pass\n"),
    ("ops.py", "    if not ROCM:\n        return\n    clear(batch)\n"),
    ("ops.cu", "  if (rocm) {\n    clear(batch);\n  }\n"),
    ("ops.cu", "  if (rocm)\n    clear(batch);\n"),
    ("ops.cu", "#ifdef ROCM\n  clear(batch);\n#endif\n"),
    ("ops.cu", "  if (!rocm) return;\n  clear(batch);\n"),
]


@each_form
@pytest.mark.parametrize(("path", "confined"), CONFINED)
def test_a_dropped_condition_is_not_present_without_the_code_that_it_confined(form, path, confined):
    base, upstream = STEP[path].format(confined), STEP[path].format(CLEAR[path])
    assert answer(form, path, base, upstream, {path: STEP[path].format("")}) != "present"
    assert answer(form, path, base, upstream, {path: upstream.replace("begin(batch)", "begin(batch, 1)")}) == "present"


def test_a_method_of_the_same_name_in_another_file_is_no_caller():
    method = "class {}:\n    def __init__(self, config):\n        self.ready = False\n{}"
    line = "        self.block_size = config.cache.block_size\n"
    old, new = method.format("Drafter", line), method.format("Drafter", "")
    change = Change((edit("ops.py", old, new),), tree=memory_tree({"ops.py": new}))
    merged = merge_change(change, memory_tree({"ops.py": f"import os\n{new}", "link.py": method.format("Link", line)}))
    assert (merged.files, merged.conflicts) == ({}, [])


def test_removing_an_inner_function_leaves_nothing_over():
    inner = "    def split(rank):\n        size = rank * 2\n        return size, rank\n\n"
    outer = "def make(size, rank):\n{}    check(rank)\n    return Config(size, rank{})\n"
    files = {"ops.py": outer.format(inner, ", 1")}
    merged = merge_into(as_images, "ops.py", outer.format(inner, ""), outer.format("", ""), files)
    assert merged.files["ops.py"].data.decode() == outer.format("", ", 1")


def test_a_statement_that_upstream_keeps_in_other_layout_is_no_leftover():
    base = 'def wait(group):\n    group.poll()\n    fail("No room for " f"{group}.")\n'
    upstream = 'def wait(group):\n    group.poll()\n    if group.idle:\n        fail(f"No room " f"for {group}.")\n'
    fork = base.replace("fail(", "fail(\n        ")
    assert answer(as_images, "ops.py", base, upstream, {"ops.py": fork}) == "applies"
