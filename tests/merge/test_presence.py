"""A fix stays `present` through harmless edits, and is not `present` once its fault is back in disguise."""

import textwrap

import pytest

from backport.merge.files import merge_change
from backport.model.change import Change, FileChange
from support.git import memory_tree
from support.merges import FORMS, answer, edited, text
from support.programs import after, drift, fix, program, render

pytestmark = pytest.mark.parametrize("form", FORMS)

PYTHON = text("""
    import math


    def describe(pool):
        return f"{pool.name}: {pool.size} slots"


    def reserve(pool, request):
        request.seen = True
        slots = request.tokens // pool.page
        pool.trace(request.name, slots)
        pool.take(slots, owner=request)
        return slots


    def release(pool, request):
        pool.give(request.slots)
""")
CUDA = text("""
    #include <pool.h>

    int describe(Pool& pool) {
      return pool.size;
    }

    int reserve(Pool& pool, Request& request) {
      request.seen = true;
      int slots = request.tokens / pool.page;
      pool.trace(request.name, slots);
      pool.take(slots, request);
      return slots;
    }

    void release(Pool& pool, Request& request) {
      pool.give(request.slots);
    }
""")
FIXES = {
    "py replace": ("pool.py", PYTHON, ("request.tokens // pool.page", "math.ceil(request.tokens / pool.page)")),
    "py insert": ("pool.py", PYTHON, ("    pool.trace", "    if slots > pool.free:\n        return 0\n    pool.trace")),
    "py delete": ("pool.py", PYTHON, ("    pool.trace(request.name, slots)\n", "")),
    "py insert at the top": (
        "pool.py",
        PYTHON,
        ("    slots = ", "    if not pool.page:\n        return 0\n    slots = "),
    ),
    "cu replace": ("pool.cu", CUDA, ("request.tokens / pool.page", "ceil_div(request.tokens, pool.page)")),
    "cu insert": ("pool.cu", CUDA, ("  pool.trace", "  if (slots > pool.free) {\n    return 0;\n  }\n  pool.trace")),
    "cu delete": ("pool.cu", CUDA, ("  pool.trace(request.name, slots);\n", "")),
}
each_fix = pytest.mark.parametrize(("path", "base", "edit"), FIXES.values(), ids=FIXES)


def function(source):
    """The text of `reserve`."""
    start = source.rfind("\n", 0, source.index(" reserve(")) + 1
    return source[start : source.index("\n\n", start) + 1]


def body(source):
    return "".join(line for line in function(source).splitlines(keepends=True)[1:] if line != "}\n")


def indented(source):
    return textwrap.indent(source, "    ")


def in_place_of(part):
    """A disguise that replaces a part of the fixed file with a template, which has that part fixed and faulty."""

    def disguise(template):
        def files(path, base, fixed):
            good, bad = part(fixed), part(base)
            parts = {"good": good, "bad": bad, "deep_good": indented(good), "deep_bad": indented(bad)}
            return {path: edited(fixed, good, template.format(**parts))}

        return files

    return disguise


as_function, as_body = in_place_of(function), in_place_of(body)

HARMLESS = {
    "lines beside it": lambda path, code: {
        path: code.replace("seen = ", "visits += ").replace("pool.take(slots", "pool.take(2 * slots")
    },
    "wrapped": lambda path, code: {path: code.replace("(request.", "(\n  request.").replace("(slots,", "(\nslots,\n")},
    "indented otherwise": lambda path, code: {path: code.replace("    " if ".py" in path else "  ", "\t")},
    "function renamed": lambda path, code: {path: code.replace("reserve", "claim")},
    "file renamed": lambda path, code: {f"slot_{path}": code},
    "function moved up": lambda path, code: {path: function(code) + "\n" + code.replace(function(code), "")},
    "function in another file": lambda path, code: {
        path: code.replace(function(code), ""),
        f"new_{path}": function(code),
    },
}


@each_fix
@pytest.mark.parametrize("harmless", HARMLESS.values(), ids=HARMLESS)
def test_a_harmless_edit_does_not_change_the_answer(form, path, base, edit, harmless):
    fixed = edited(base, *edit)
    assert answer(form, path, base, fixed, harmless(path, fixed)) == "present"
    assert answer(form, path, base, fixed, harmless(path, base)) != "present"


PYTHON_DISGUISES = {
    "defined again": as_function("{good}\n\n{bad}"),
    "defined again under a condition": as_function("{good}\n\nif math.OLD:\n{deep_bad}"),
    "bound anew": as_function("{good}\n\nreserve = math.old_reserve\n"),
    "else": as_function("if math.NEW:\n{deep_good}else:\n{deep_bad}"),
    "if": as_function("if math.OLD:\n{deep_bad}else:\n{deep_good}"),
    "except": as_function("try:\n    import fast\n{deep_good}except ImportError:\n{deep_bad}"),
    "renamed, in both branches": lambda path, base, fixed: {
        path: as_function("if math.NEW:\n{deep_good}else:\n{deep_bad}")(path, base, fixed)[path].replace(
            "reserve", "claim"
        )
    },
    "renamed, beside a fixed copy": lambda path, base, fixed: {
        path: fixed.replace("reserve", "checked") + function(base).replace("reserve", "claim")
    },
    "if False": as_function("if False:\n{deep_good}"),
    "a string": as_function("OLD = '''\n{good}'''\n\n\n{bad}"),
    "body in a string": as_body("    '''\n{good}    '''\n{bad}"),
    "body under if False": as_body("    if False:\n{deep_good}{bad}"),
    "body after a return": as_body("    return pool.legacy(request)\n{good}"),
    "body after a raise": as_body("    raise NotImplementedError\n{good}"),
    "body in one branch": as_body("    if pool.new:\n{deep_good}    else:\n{deep_bad}"),
    "only in a test": lambda path, base, fixed: {path: base.replace(function(base), ""), "tests/test_pool.py": fixed},
    "file only in a test": lambda path, base, fixed: {"tests/pool.py": fixed},
}
NATIVE_DISGUISES = {
    "#else": as_function("#ifdef NEW\n{good}#else\n{bad}#endif\n"),
    "#ifdef": as_function("#ifdef OLD\n{bad}#else\n{good}#endif\n"),
    "two conditions": as_function("#ifdef NEW\n{good}#endif\n#ifndef NEW\n{bad}#endif\n"),
    "#if 0": as_function("#if 0\n{good}#endif\n"),
    "#if 1": as_function("#if 1\n{bad}#else\n{good}#endif\n"),
    "a comment": as_function("/*\n{good}*/\n{bad}"),
    "only a comment": as_function("/*\n{good}*/\n"),
    "body under #if 0": as_body("#if 0\n{good}#else\n{bad}#endif\n"),
    "body under if (false)": as_body("  if (false) {{\n{good}  }}\n{bad}"),
    "body after a return": as_body("  return pool.legacy(request);\n{good}"),
    "body in one branch": as_body("#ifdef NEW\n{good}#else\n{bad}#endif\n"),
}
DISGUISED = {
    f"{fix_name}, {name}": (*FIXES[fix_name], disguise)
    for fix_name in FIXES
    for name, disguise in (PYTHON_DISGUISES if fix_name.startswith("py") else NATIVE_DISGUISES).items()
}


@pytest.mark.parametrize(("path", "base", "edit", "disguise"), DISGUISED.values(), ids=DISGUISED)
def test_a_fault_in_disguise_is_not_present(form, path, base, edit, disguise):
    fixed = edited(base, *edit)
    assert answer(form, path, base, fixed, disguise(path, base, fixed)) != "present"


@pytest.mark.parametrize("path", ["ops.py", "ops.cu"])
def test_generated_drift_seldom_hides_a_fix_and_never_a_fault(form, path):
    found = 0
    for seed in range(40):
        model = program(seed)
        fixing, drifting = fix(seed, model), drift(seed, model)
        base, fixed, faulty, good = (
            render(after(model, *steps), path) for steps in ([], [fixing], drifting, [*drifting, fixing])
        )
        found += answer(form, path, base, fixed, {path: good}) == "present"
        assert answer(form, path, base, fixed, {path: faulty}) != "present", seed
    assert found >= 34


CREATED = "LIMITS = [\n    1,\n    9,\n]\n\n\ndef clamp(value):\n    value = max(value, 1)\n    return min(value, 9)\n"
LATER = {
    "more code": ("bounds.py", f"import os\n\n{CREATED}\n\nMIDDLE = 4\n", True),
    "more entries": ("bounds.py", edited(CREATED, "    9,\n", "    5,\n    9,\n"), True),
    "reformatted": ("bounds.py", edited(CREATED, "[\n    1,\n    9,\n]", "[1, 9]"), True),
    "renamed": ("limits.py", CREATED, True),
    "a line less": ("bounds.py", edited(CREATED, "    value = max(value, 1)\n", ""), False),
    "a further argument": ("bounds.py", edited(CREATED, "min(value, 9)", "min(value, 0, 9)"), False),
    "returns early": ("bounds.py", edited(CREATED, "    value = max", "    return value\n    value = max"), False),
    "defined again": ("bounds.py", f"{CREATED}\n\ndef clamp(value):\n    return value\n", False),
    "in a string": ("bounds.py", f"'''\n{CREATED}'''\n", False),
}


@pytest.mark.parametrize(("path", "later", "is_present"), LATER.values(), ids=LATER)
def test_a_file_that_the_fix_created_may_grow(form, path, later, is_present):
    file = form(FileChange(None, "bounds.py", b"", CREATED.encode()))
    merged = merge_change(Change((file,)), memory_tree({path: later}))
    assert (not merged.files and not merged.conflicts) == is_present


MODEL = "class {}:\n    def forward(self, rows):\n        rows = self.norm(rows)\n        rows = self.mix(rows{})\n"
MODEL += "        return self.head(rows)\n"


@pytest.mark.parametrize("files", [{"large.py": "SIZE = 1\n", "small.py": "{}"}, {"large.py": "{}"}])
def test_a_fixed_look_alike_does_not_stand_in_for_a_class_that_the_fork_lacks(form, files):
    small = MODEL.format("Small", ", scale")
    base, fixed = (small + "\n\n" + MODEL.format("Large", argument) for argument in ("", ", scale"))
    assert (
        answer(form, "large.py", base, fixed, {path: code.format(small) for path, code in files.items()}) != "present"
    )


def test_a_reformatted_class_is_not_added_again_where_its_context_repeats(form):
    config = "@dataclass\nclass {}:\n    def gather(self, rows):\n        {}\n        return rows\n\n\n"
    first, new, last = (config.format(name, f"log('{name}')") for name in ("Flat", "Spatial", "Tiled"))
    base, fixed = first + last, first + new + last
    assert answer(form, "pool.py", base, fixed, {"pool.py": fixed.replace("'Spatial'", '"Spatial"')}) == "present"
