"""The kernels outside this process: without Triton, through the compiler, and under the sanitizer."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.kernel_cases import OPERATIONS

TESTS = Path(__file__).parents[1]


def run(*command, **variables):
    environment = {**os.environ, "TRITON_INTERPRET": "0", "PYTHONPATH": os.pathsep.join(sys.path), **variables}
    return subprocess.run(command, cwd=TESTS.parent, env=environment, capture_output=True, text=True, timeout=900)


def test_references_need_no_triton():
    imports = ", ".join(f"backport_kernels.{package}.reference" for package in set(OPERATIONS.values()))
    done = run(sys.executable, "-c", f"import sys; sys.modules['triton'] = None; import {imports}")
    assert done.returncode == 0, done.stderr


def test_cpu_tensors_without_the_interpreter_are_refused():
    program = "import torch; from backport_kernels.fp8.kernel import encode; encode(torch.ones(1), 'fp8')"
    assert "ValueError: a Triton kernel cannot run on cpu" in run(sys.executable, "-c", program).stderr


# 8.0 has no FP8 conversions, so it takes the other half of the codecs.
@pytest.mark.parametrize(("capability", "seed"), [(80, 0), (90, 8)])
def test_every_kernel_compiles(capability, seed, tmp_path):
    command = (sys.executable, "-m", "support.offline_compile", str(capability), str(seed))
    done = run(*command, TRITON_CACHE_DIR=os.environ.get("TRITON_CACHE_DIR", str(tmp_path)))
    assert done.returncode == 0, done.stderr
    sizes = dict(line.split() for line in done.stdout.splitlines())
    assert [name for name, size in sizes.items() if int(size)] == [operation.__name__ for operation in OPERATIONS]


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer on PATH")
def test_the_sanitizer_finds_nothing():
    files = [str(TESTS / "kernels" / f"test_{name}.py") for name in ("agreement", "bad_indices", "chunked")]
    # A graph cannot be captured without the caching allocator.
    command = (sys.executable, "-m", "pytest", "-q", "-k", "not replay", *files)
    # Inside the caching allocator's large blocks, a stray access would look valid.
    done = run("compute-sanitizer", *command, PYTORCH_NO_CUDA_MEMORY_CACHING="1")
    assert done.returncode == 0, done.stdout
    assert "ERROR SUMMARY: 0 errors" in done.stdout
