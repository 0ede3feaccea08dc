"""The hooks change Triton for the whole process, so their cases run in a process of their own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.toy import folder_tree

CASES = Path(__file__).parent / "inside" / "interpreter_cases.py"
KERNELS = """
    import triton
    import triton.language as tl

    T = "the module's own"

    @triton.jit
    def kernel(target):
        tl.store(target, twice(THREE))

    @triton.jit
    def twice(x):
        return 2 * x

    THREE = tl.constexpr(3)
"""


def run_cases(tmp_path, **env):
    tree = folder_tree(tmp_path / "tree", {"toy/__init__.py": "", "toy/kernels.py": KERNELS})
    command = [sys.executable, "-m", "backport_harness", f"--tree={tree.folder}", "--package=toy", "--tb=short", CASES]
    done = subprocess.run(command, env={**os.environ, **env}, cwd=CASES.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout


def test_hooks(tmp_path):
    run_cases(tmp_path)


@pytest.mark.releases
def test_hooks_on_the_oldest_supported_triton(tmp_path):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--only-binary=:all:"]
    subprocess.run([*install, "--target", tmp_path / "site", "triton==3.6.0"], check=True)
    run_cases(tmp_path, PYTHONPATH=str(tmp_path / "site"))
