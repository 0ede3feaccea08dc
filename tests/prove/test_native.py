"""Fixes in code that Python does not run itself: a small torch extension, and a Triton kernel."""

import shutil
from pathlib import Path

import pytest

from backport.decide.proofs import prove_fix
from backport.model.change import Change, FileChange
from backport.model.tree import File
from backport.prove.options import ProveOptions
from backport.read.fixes import fix_from_changes
from support.git import snapshot
from support.toy import ADAPTER, folder_tree

PAGES = "long pages(long count, long size) { return count / size; }\n"
ROUNDED = PAGES.replace("count / size", "(count + size - 1) / size")
EXTENSION = {
    "csrc/pages.cpp": PAGES,
    "csrc/bindings.cpp": """
        #include <torch/library.h>
        long pages(long count, long size);
        TORCH_LIBRARY(toy, m) {
            m.def("pages", [](int64_t count, int64_t size) -> int64_t { return pages(count, size); });
        }
    """,
    "Makefile": (
        "toy/_C.so: csrc/bindings.o csrc/pages.o\n\tg++ -shared -o $@ $^ -L$(TORCH)/lib -lc10 -ltorch_cpu\n"
        "%.o: %.cpp\n\techo $< >> $(LOG)\n\tg++ -std=c++20 -fPIC -I$(TORCH)/include -c -o $@ $<\n"
    ),
    "toy/__init__.py": "import torch\ntorch.ops.load_library(__path__[0] + '/_C.so')\npages = torch.ops.toy.pages\n",
}


def prove(tree, path, fixed, test, **options):
    files = {path: File(fixed.encode()), "tests/test_toy.py": File(test.encode())}
    changes = (
        FileChange(path, path, tree.read(path).data, files[path].data),
        FileChange(None, "tests/test_toy.py", b"", test.encode()),
    )
    return prove_fix(fix_from_changes([Change(changes)], "toy"), ADAPTER, tree, files, ProveOptions(**options))


@pytest.mark.skipif(not (shutil.which("g++") and shutil.which("make")), reason="needs g++ and make")
def test_the_forks_build_runs_before_each_side_and_compiles_only_what_changed(tmp_path):
    import torch

    tree, log = folder_tree(tmp_path / "tree", EXTENSION), tmp_path / "compiled"
    build = ("make", f"TORCH={Path(torch.__file__).parent}", f"LOG={log}")
    test = "from toy import pages\n\ndef test_last_page():\n    assert pages(5, 4) == 2\n"
    untouched = snapshot(tree.folder)

    proof = prove(tree, "csrc/pages.cpp", ROUNDED, test, build=build)

    assert proof.verdict == "proven", proof.reason
    assert [(lines.path, lines.ran) for lines in proof.changed_lines] == [("csrc/pages.cpp", True)]
    assert log.read_text().split() == ["csrc/bindings.cpp", *["csrc/pages.cpp"] * 3]

    broken = prove(folder_tree(tree.folder, {}), "csrc/pages.cpp", "long pages(", test, build=build)

    assert (broken.verdict, "the build exited with 2" in broken.reason) == ("still-red", True)
    assert log.read_text().split()[4:] == ["csrc/pages.cpp"]
    assert snapshot(tree.folder) == untouched


def test_a_test_that_reads_unbuilt_source_proves_nothing(tmp_path):
    test = "def test_text():\n    assert '- 1' in open('csrc/pages.cpp').read()\n"
    proof = prove(folder_tree(tmp_path, EXTENSION), "csrc/pages.cpp", ROUNDED, test)
    assert (proof.verdict, proof.changed_lines[0].ran) == ("unverified", False)


KERNEL = """import triton
import triton.language as tl

@triton.jit
def fill(target, count, DOUBLE: tl.constexpr):
    lanes = tl.arange(0, 4)
    if DOUBLE:
        lanes = lanes * 3
    tl.store(target + lanes, 1, mask=lanes <= count)
"""


def test_a_triton_kernel_runs_in_the_interpreter_with_its_lines_and_bounds_checked(tmp_path):
    test = "import torch\nfrom toy.fill import fill\n\ndef test_short():\n    fill[(1,)](torch.zeros(3), 3, False)\n"
    tree = folder_tree(tmp_path, {"toy/__init__.py": "", "toy/fill.py": KERNEL})
    fixed = KERNEL.replace("* 3", "* 2").replace("<= count", "< count")
    proof = prove(tree, "toy/fill.py", fixed, test)
    assert proof.verdict == "proven", proof.reason
    assert proof.red.cases[0].message.startswith("OutOfBounds: 1 invalid 4-byte write in fill")
    assert [(lines.first, lines.ran) for lines in proof.changed_lines] == [(8, False), (9, True)]
