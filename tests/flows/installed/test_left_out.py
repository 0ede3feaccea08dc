"""Which of upstream's files an installed or a copied package takes."""

import pytest

from backport.model.selection import code_among
from backport.plan.wheels import belongs_in_wheel
from support.engine import FIX, START, ask, carry, save_patch
from support.git import memory_tree, write_files

SHIPPED = ["engine/jit/csrc/norm.cuh", "engine/fast.pyx", "engine/fast.cpython-312.so", "csrc/stray.cu", "tools/run.py"]
WHEEL = memory_tree(START | dict.fromkeys(SHIPPED, ""))
BUILD_FILES = [
    "CMakeLists.txt",
    "cmake/cuda.cmake",
    "docker/Dockerfile.rocm",
    "python/pyproject.toml",
    "setup.py",
    "engine-kernel/setup_rocm.py",
    "requirements/cuda.txt",
    "scripts/ci/install.py",
    "format.sh",
    ".pre-commit-config.yaml",
]
UNBUILT_CODE = [
    "csrc/clamp.cu",
    "csrc/stray.cu",
    "engine-kernel/csrc/norm.h",
    "engine-router/src/main.rs",
    "engine-router/py/launch.py",
    "engine/csrc/new.cpp",
    "engine/core/new.cu",
    "engine/fast.pyx",
]
PACKAGE_FILES = [
    "engine/core/new.py",
    "engine/setup.py",
    "engine/tools/new.py",
    "engine/configs/tuned.json",
    "engine/jit/csrc/norm.cuh",
    "engine/jit/csrc/moe/new.cuh",
]


@pytest.mark.parametrize("path", [*BUILD_FILES, *UNBUILT_CODE, *PACKAGE_FILES])
def test_what_a_wheel_takes_and_what_makes_a_fix_partial(path):
    assert belongs_in_wheel(path, path, WHEEL, is_named=False) == (path in PACKAGE_FILES)
    assert bool(code_among([path])) == (path not in BUILD_FILES)


def test_an_installed_file_is_taken_whatever_its_name():
    assert belongs_in_wheel("tools/run.py", "tools/run.py", WHEEL, is_named=False)


@pytest.mark.parametrize(("path", "is_taken"), [("setup.py", True), ("engine/core/new.cu", True), ("csrc/a.cu", False)])
def test_include_takes_all_but_compiled_sources_outside_the_package(path, is_taken):
    assert belongs_in_wheel(path, path, WHEEL, is_named=True) == is_taken


@pytest.mark.parametrize(("other", "is_partial"), [("CMakeLists.txt", False), ("csrc/clamp.cu", True)])
def test_a_copied_package_names_what_it_leaves_out(tmp_path, other, is_partial):
    app = write_files(tmp_path / "app", START)
    result = carry(app, save_patch(tmp_path, FIX | {other: "new\n"}, before=START | {other: "old\n"}))
    assert (result["left_out"], result["partial"]) == ([other], is_partial)


def test_a_source_tree_without_git_takes_its_kernels_and_tests(tmp_path):
    sources = write_files(tmp_path / "sources", START | {"CMakeLists.txt": ""})
    change = FIX | {"csrc/clamp.cu": "int clamp();\n", "tests/cases.json": "[]\n"}
    assert carry(sources, save_patch(tmp_path, change))["left_out"] == []


@pytest.mark.parametrize("beside", [{}, {"setup.py": "NAME = 1\n"}, {"engine/ops.pyi": "def clamp() -> int: ...\n"}])
def test_a_fix_whose_code_is_all_compiled_is_not_claimed(site, tmp_path, beside):
    outcome = ask("apply", site, save_patch(tmp_path, {"csrc/clamp.cu": "int clamp();\n", **beside}))
    assert outcome.code == 1 and "csrc/clamp.cu" in outcome.result["problems"][0]["message"]
