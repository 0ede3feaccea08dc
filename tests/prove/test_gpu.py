"""Proofs on a GPU, of a toy kernel that strays."""

import shutil

import pytest

from backport.decide.proofs import confirm_fix, prove_fix
from backport.model.change import Change, FileChange
from backport.model.tree import File
from backport.prove.options import ProveOptions
from backport.read.fixes import fix_from_changes
from support.toy import ADAPTER, dedented, folder_tree, make_fix, outcomes, skip_without_gpu

pytestmark = pytest.mark.gpu

KERNEL = dedented(
    {
        "toy/copy.py": """
            import triton
            import triton.language as tl

            @triton.jit
            def kernel(source, target, count, shift):
                lanes = tl.arange(0, 4)
                tl.store(target + shift + lanes, tl.load(source + lanes, lanes < count, 0), mask=lanes <= count)

            def copy(source, target, shift=0):
                kernel[(1,)](source, target, len(source), shift)
        """
    }
)
FIX = {"toy/copy.py": File(KERNEL["toy/copy.py"].replace("<= count", "< count").encode())}
TESTS = """
    import os, pytest, torch
    from backport_harness import OutOfBounds
    from backport_harness.graphs import capture

    def replay(fork, count, shift=0):
        source, target = torch.arange(count, device="cuda"), torch.full((count,), 9, device="cuda")
        again = capture(fork, lambda: fork.get("toy.copy:copy")(source, target, shift), allocates=False)
        source += 1
        again()
        assert target.tolist() == source.tolist()

    @pytest.mark.shows_bug(raises=OutOfBounds, match="1 invalid 8-byte write")
    def test_short(fork):
        replay(fork, 3, SHIFT)

    def test_between(fork):
        if SHIFT:
            os.abort()

    def test_full(fork):
        replay(fork, 4)
"""


def toy(tmp_path, shift):
    skip_without_gpu()
    fix = make_fix(tmp_path / "fix", {"test_copy.py": TESTS.replace("SHIFT", str(shift))}, tests=("test_copy.py",))
    return fix, ADAPTER, folder_tree(tmp_path / "tree", {"toy/__init__.py": "", **KERNEL})


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer on PATH")
def test_the_sanitizer_turns_a_stray_write_red(tmp_path):
    proof = prove_fix(*toy(tmp_path, 0), FIX, ProveOptions(device="cuda", sanitize=True))
    assert proof.verdict == "proven", proof.reason
    assert outcomes(proof.red) == {"test_short": "failed", "test_between": "passed", "test_full": "passed"}
    assert (proof.red.sanitizer, proof.green.sanitizer) == (["1 invalid 8-byte write in kernel at copy.py:8"], [])
    assert not any("capture" in note for note in proof.not_tested)


def test_a_fault_and_a_crash_spoil_no_other_case(tmp_path):
    proof = confirm_fix(*toy(tmp_path, 2**42), ProveOptions(device="cuda"))
    assert proof.verdict == "error"
    assert outcomes(proof.green) == {"test_short": "error", "test_between": "error", "test_full": "passed"}
    assert "illegal memory access" in proof.reason


def prove_upstreams_test(tmp_path, test, fix, sanitize=False):
    skip_without_gpu()
    source = f"import torch\nfrom toy.copy import copy\n\ndef test_short():{test}".encode()
    tree = folder_tree(tmp_path / "tree", {"toy/__init__.py": "", **KERNEL})
    upstream = fix_from_changes([Change((FileChange(None, "tests/test_copy.py", b"", source),))], "copy")
    return prove_fix(upstream, ADAPTER, tree, fix, ProveOptions(device="cuda", sanitize=sanitize))


@pytest.mark.parametrize(("size", "sanitize"), [(4, False), (3, True)], ids=["by its result", "by the sanitizer"])
def test_upstreams_test_runs_on_the_gpu(tmp_path, size, sanitize):
    if sanitize and not shutil.which("compute-sanitizer"):
        pytest.skip("needs compute-sanitizer on PATH")
    test = f"""
    target = torch.full(({size},), 9, device="cuda")
    copy(torch.arange(3, device="cuda"), target)
    assert target.tolist() == [0, 1, 2, 9][:{size}]
"""
    proof = prove_upstreams_test(tmp_path, test, FIX, sanitize)
    assert (proof.verdict, proof.device) == ("proven", "cuda"), proof.reason


def test_an_illegal_access_is_no_proof_and_points_to_the_sanitizer(tmp_path):
    test = """
    copy(torch.arange(4, device="cuda"), torch.arange(4, device="cuda"), 2**42)
"""
    fix = {"toy/copy.py": File(KERNEL["toy/copy.py"].replace("target + shift", "target + shift % 4").encode())}
    proof = prove_upstreams_test(tmp_path, test, fix)
    assert proof.verdict == "unverified", proof.reason
    assert "--sanitize" in proof.hint
