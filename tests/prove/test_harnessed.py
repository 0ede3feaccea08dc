"""Whole proofs through the harness. Each process imports torch, so there are few."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from backport.decide.proofs import confirm_fix, prove_fix
from backport.errors import EnvironmentFault, InputError
from backport.model.adapter import NO_ADAPTER
from backport.model.tree import Overlay
from backport.model.values import replace
from backport.prove import leave, warm
from backport.prove.call import call
from backport.prove.devices import require_device
from backport.prove.harnessed import warm_up
from backport.prove.options import ProveOptions
from backport.prove.scratch import write_files as write_tree
from backport.read.trees import GitTree
from backport.system.git import Git
from backport.system.standby import keeping_programs
from support.git import Repo, snapshot, write_files
from support.toy import ADAPTER, ENGINE, FIX, folder_tree, make_fix, outcomes

INSTALLED = str(Path(pytest.__file__).parents[1])
TESTS = """
    import pytest

    @pytest.mark.shows_bug(match="wrong mean")
    def test_mean(fork):
        assert fork.bridge("stats").mean(fork, [2, 4]) == 3, "wrong mean"

    def test_zeros(fork):
        fork.not_tested("negative numbers")
        assert fork.bridge("stats").mean(fork, [0]) == 0

    def test_median():
        pytest.skip("this tree has no median")
"""
BRIDGE = {
    "stats.py": "def mean(fork, values):\n    return fork.get('toy.stats:mean')(values) * fork.get('toy:SCALE')\n",
    "presets.py": "def prepare(fork):\n    fork.preset('toy:SCALE', 1, because='one')\n",
    "unused.py": "",
}


@pytest.fixture
def adapter(tmp_path):
    return replace(ADAPTER, lineage=("toy",), folders=(write_files(tmp_path / "adapter", BRIDGE),))


@pytest.fixture
def tree(tmp_path):
    return folder_tree(tmp_path / "tree", ENGINE)


def harness_fix(tmp_path, tests=TESTS, **fields):
    return make_fix(tmp_path / "fix", {"test_mean.py": tests}, tests=("test_mean.py",), **fields)


def bare_python(folder, *site):
    """An interpreter with nothing of ours installed: plain path entries do not run an editable install's hook."""
    venv.create(folder, symlinks=True)
    (next(folder.glob("lib/*/site-packages")) / "extra.pth").write_text("\n".join(site))
    return folder


def test_proof_with_a_python_that_has_nothing_of_ours(tmp_path, tree, adapter):
    fix = harness_fix(tmp_path)
    python = bare_python(tmp_path / "venv", INSTALLED)
    before = [snapshot(folder) for folder in (tree.folder, fix.folder, *adapter.folders)]

    proof = prove_fix(fix, adapter, tree, FIX, ProveOptions(python=python))

    assert proof.verdict == "proven", proof.reason
    assert outcomes(proof.red) == {"test_mean": "failed", "test_zeros": "passed", "test_median": "skipped"}
    assert proof.red.loaded == {"toy/stats.py": tree.read("toy/stats.py").sha256}
    assert proof.green.loaded == {"toy/stats.py": FIX["toy/stats.py"].sha256}
    assert outcomes(proof.red_again) == {"test_mean": "failed"}
    assert [(lines.path, lines.first, lines.ran) for lines in proof.changed_lines] == [("toy/stats.py", 2, True)]
    assert "toy:SCALE: one" in proof.green.substitutions
    assert proof.not_tested == ["negative numbers", "1 case skipped: this tree has no median"]
    assert (proof.device, sorted(proof.versions)) == ("cpu", ["numpy", "pytest", "python", "torch", "triton"])
    assert before == [snapshot(folder) for folder in (tree.folder, fix.folder, *adapter.folders)]


def test_without_the_extra_it_is_unverified_and_names_it(tmp_path, tree, adapter):
    proof = prove_fix(harness_fix(tmp_path), adapter, tree, FIX, ProveOptions(python=bare_python(tmp_path / "venv")))
    assert (proof.verdict, proof.red, proof.green) == ("unverified", None, None)
    assert "pip install '.[verify]'" in proof.reason


def test_red_then_green_without_running_the_change_is_no_proof(tmp_path, adapter):
    tests = """
        import pytest

        @pytest.mark.shows_bug
        def test_text(fork):
            assert fork.get("toy.other:X") and not fork.search("+ 1")
    """
    repo = Repo(tmp_path / "repo", {**ENGINE, "toy/other.py": "X = 1"})
    proof = prove_fix(harness_fix(tmp_path, tests), adapter, GitTree(Git(repo.path), "HEAD"), FIX, ProveOptions())
    assert (outcomes(proof.red), outcomes(proof.green)) == ({"test_text": "failed"}, {"test_text": "passed"})
    assert (proof.verdict, proof.reason) == ("error", "the regression never loaded the changed code (toy/stats.py)")


def test_faults_are_errors_and_hold_no_local_path(tmp_path, tree, adapter):
    tests = """
        import os, pytest

        pytestmark = pytest.mark.shows_bug(raises=Exception)

        def test_attribute(fork):
            fork.get("toy.stats").median

        def test_absent(fork):
            fork.get("toy.stats:median")

        def test_crash():
            os.abort()
    """
    proof = confirm_fix(harness_fix(tmp_path, tests), adapter, tree, ProveOptions())
    assert proof.verdict == "error"
    assert "ended by signal 6" in proof.green.cases[-1].message
    assert outcomes(proof.green) == {"test_attribute": "error", "test_absent": "error", "test_crash": "error"}
    assert "/backport-" not in repr(proof)


def test_tree_without_an_adapter_is_an_error(tmp_path, tree):
    proof = prove_fix(harness_fix(tmp_path), NO_ADAPTER, tree, FIX, ProveOptions())
    assert proof.verdict == "error"
    assert "--adapter" in proof.reason


def test_call_returns_data_and_reports_a_failure(tree, adapter):
    called = call(adapter, Overlay(tree, FIX), "backport_bridge.stats:mean", {"values": [1, 2]}, ProveOptions())
    assert (called.value, list(called.loaded)) == (1.5, ["toy/stats.py"])
    with pytest.raises(EnvironmentFault, match=r"ZeroDivisionError.*\(toy/stats\.py:2\)"):
        call(adapter, Overlay(tree, FIX), "backport_bridge.stats:mean", {"values": []}, ProveOptions())


def test_left_test_runs_in_the_forks_own_pytest(tmp_path, tree, adapter):
    files = leave.test_files(harness_fix(tmp_path), adapter, tree)
    assert [path for path in files if not path.startswith(".")] == ["tests/backports/test_backport_mean.py"]
    assert not any(path.endswith("unused.py") or "backport_kernels" in path for path in files)
    write_tree(tree.folder, files)
    python = bare_python(tmp_path / "venv", INSTALLED) / "bin" / "python"

    def run():
        return subprocess.run([python, "-m", "pytest", "-q"], cwd=tree.folder, capture_output=True, text=True).stdout

    assert "wrong mean" in run()
    write_tree(tree.folder, FIX)
    assert run().splitlines()[-1].startswith("1 passed")


def test_left_test_gets_every_bridge_if_it_computes_a_name(tmp_path, tree, adapter):
    fix = harness_fix(tmp_path, "def test_any(fork, name): fork.bridge(name)")
    assert any(path.endswith("unused.py") for path in leave.test_files(fix, adapter, tree))


def test_gpu_that_is_not_there_is_a_fault(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    python = bare_python(tmp_path / "venv", INSTALLED)
    with pytest.raises(EnvironmentFault, match="sees no CUDA device"):
        require_device(ProveOptions(python=python, device="cuda"))


@pytest.mark.parametrize("options", [ProveOptions(python=os.devnull), ProveOptions(sys.executable, sanitize=True)])
def test_options_that_cannot_work_are_bad_input(options):
    with pytest.raises(InputError):
        require_device(options)


def test_the_interpreter_that_starts_early_runs_the_proof(tmp_path, adapter, tree, monkeypatch):
    started, converse = [], warm.converse
    monkeypatch.setattr(warm, "converse", lambda *given, **named: started.append(given) or converse(*given, **named))
    with keeping_programs():
        warm_up(adapter, ProveOptions())
        assert len(started) == 1
        assert prove_fix(harness_fix(tmp_path), adapter, tree, FIX, ProveOptions()).verdict == "proven"
    assert len(started) == 1
