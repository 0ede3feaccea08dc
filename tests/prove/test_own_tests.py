"""Regressions of kind `pytest`: a patch set's, and those that came with an upstream commit."""

import textwrap

import pytest

from backport.model.adapter import NO_ADAPTER
from backport.model.change import Change, FileChange
from backport.model.tree import File, Overlay
from backport.prove import leave
from backport.prove.options import ProveOptions
from backport.prove.proof import confirm, prove
from backport.read.target import open_target
from support.git import Repo, snapshot, write_files
from support.toy import ADAPTER, BUGGY, ENGINE, FIX, FIXED, folder_tree, make_fix, outcomes

PATH = "tests/test_stats.py"
CONTROL = "import pytest\nfrom toy.stats import mean\n\ndef test_zeros():\n    assert mean([0]) == 0\n"
SHOWS_BUG = "\ndef test_mean():\n    assert mean([2, 4]) == 3, 'wrong mean'\n"


@pytest.fixture(autouse=True)
def no_plugins(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def prove_own(tmp_path, tests, engine=ENGINE, files=FIX, **fields):
    fix = make_fix(tmp_path / "fix", {"t.py": tests}, kind="pytest", tests=(PATH,), files={PATH: "t.py"}, **fields)
    return prove(fix, NO_ADAPTER, folder_tree(tmp_path / "tree", engine), files, ProveOptions())


def test_proof_on_a_scratch_copy_despite_the_forks_options(tmp_path):
    litter = "\nopen('litter', 'w').close()\n"
    engine = {**ENGINE, "pytest.ini": "[pytest]\naddopts = -x\n"}
    proof = prove_own(tmp_path, SHOWS_BUG + CONTROL + litter, engine, shows_bug=("test_mean",), fails_with="wrong mean")
    assert proof.verdict == "proven", proof.reason
    assert outcomes(proof.red) == {"test_mean": "failed", "test_zeros": "passed"}
    assert proof.green.loaded["toy/stats.py"] == FIX["toy/stats.py"].sha256
    assert sorted(snapshot(tmp_path / "tree")) == sorted(engine)


@pytest.mark.parametrize(
    ("tests", "fields", "expected", "reason"),
    [
        (CONTROL + SHOWS_BUG, {"fails_with": "overflow"}, "not-red", "does not declare"),
        (CONTROL + SHOWS_BUG, {"shows_bug": ("test_zeros",)}, "not-red", "a control fails"),
        (CONTROL, {}, "not-red", "no case fails"),
        (CONTROL + SHOWS_BUG.replace("3", "4"), {}, "still-red", "wrong mean"),
        ("from toy.stats import median\n" + SHOWS_BUG, {}, "error", "ImportError"),
        ("import toy.stats", {}, "error", "no tests"),
        (CONTROL + "pytestmark = pytest.mark.skip('no GPU')" + SHOWS_BUG, {}, "unverified", "no GPU"),
        (CONTROL + "\ndef test_exit():\n    pytest.exit('bye', 0)\n" + SHOWS_BUG, {}, "error", "stopped early"),
        ("import time\ntime.sleep(300)", {"timeout": 0.5}, "error", "did not finish in 0.5 s"),
    ],
    ids=["reason", "control", "passes", "fails", "import", "empty", "skipped", "exit", "hang"],
)
def test_what_is_no_proof(tmp_path, tests, fields, expected, reason):
    proof = prove_own(tmp_path, tests, **fields)
    assert proof.verdict == expected
    assert reason in proof.reason


def test_unittest_cases_and_subtests(tmp_path):
    tests = """
        import unittest
        from toy.stats import mean

        class Mean(unittest.TestCase):
            def test_plain(self):
                self.assertEqual(mean([2, 4]), 3)

            def test_sub(self):
                with self.subTest():
                    self.assertEqual(mean([2, 4]), 3)
    """
    proof = prove_own(tmp_path, tests, fails_with="2.0 != 3")
    assert (proof.verdict, outcomes(proof.red)) == ("proven", {"test_plain": "failed", "test_sub": "failed"})


def test_code_that_only_a_child_process_imports_counts_as_loaded(tmp_path):
    tests = """
        import subprocess, sys

        def test_child():
            assert not subprocess.call([sys.executable, "-c", "from toy.stats import mean; exit(mean([1]) != 1)"])
    """
    assert prove_own(tmp_path, tests).verdict == "proven"


EDITABLE_HOOK = """
import sys
from importlib.machinery import PathFinder

class Hook:
    def find_spec(self, name, path, target=None):
        return PathFinder.find_spec(name, [{folder!r}]) if name == "toy" else None

sys.meta_path.insert(0, Hook())
"""


@pytest.mark.parametrize(("ending", "expected"), [("", "proven"), ("import toy", "error")])
def test_installed_copy_does_not_stand_in_for_the_fork(tmp_path, monkeypatch, ending, expected):
    site = tmp_path / "site"
    hook = EDITABLE_HOOK.format(folder=str(site)) + ending
    monkeypatch.setenv("PYTHONPATH", str(write_files(site, {**ENGINE, "sitecustomize.py": hook})))
    engine = {f"src/{path}": text for path, text in ENGINE.items()}
    proof = prove_own(tmp_path, CONTROL + SHOWS_BUG, engine, {"src/toy/stats.py": FIX["toy/stats.py"]})
    assert proof.verdict == expected
    assert ("installed copy of toy" in proof.reason) == (expected == "error")


def test_built_files_that_git_ignores_come_along(tmp_path):
    repo = Repo(tmp_path / "repo", {**ENGINE, ".gitignore": "_version.py\nbuild/\n", PATH: CONTROL + SHOWS_BUG})
    tests = CONTROL + SHOWS_BUG + "import os, toy._version\nassert not os.path.exists('build')\n"
    write_files(repo.path, {"toy/_version.py": "", "build/large": "", PATH: tests})
    fix = make_fix(tmp_path / "fix", kind="pytest", tests=(PATH,))
    assert prove(fix, ADAPTER, open_target(repo.path).tree, FIX, ProveOptions()).verdict == "proven"


def upstream_fix(tmp_path, old_tests, new_tests, fixed=FIXED):
    files = (
        FileChange("toy/stats.py", "toy/stats.py", BUGGY.encode(), fixed.encode()),
        FileChange(PATH, PATH, old_tests.encode(), new_tests.encode()),
    )
    return make_fix(tmp_path / "fix", changes=[Change(files)], kind="pytest", tests=(PATH,), from_upstream=True)


def prove_upstream(tmp_path, old_tests, added, fixed=FIXED):
    """The tree is a wheel's: it has no tests, so the plan leaves the commit's out."""
    fix = upstream_fix(tmp_path, old_tests, old_tests + textwrap.dedent(added), fixed)
    files = {"toy/stats.py": File(fixed.encode())}
    return prove(fix, ADAPTER, folder_tree(tmp_path / "tree", ENGINE), files, ProveOptions())


def test_commits_own_test_proves_it_and_older_failures_are_set_aside(tmp_path):
    older = CONTROL + "\ndef test_old():\n    assert False\n\ndef test_gpu():\n    import not_installed\n"
    proof = prove_upstream(tmp_path, older, SHOWS_BUG)
    assert proof.verdict == "proven", proof.reason
    assert [case.id for case in proof.red.cases if case.shows_bug] == [f"{PATH}::test_mean"]
    assert len(proof.not_tested) == 2


NEEDS_GPU = "\ndef test_new():\n    raise AssertionError('Torch not compiled with CUDA enabled')\n"


@pytest.mark.parametrize(
    ("added", "fixed", "expected", "reason"),
    [
        ("\nimport not_installed\n" + SHOWS_BUG, FIXED, "unverified", "not_installed"),
        (NEEDS_GPU, FIXED, "unverified", "CUDA"),
        ("\n@pytest.mark.skip('needs 2 GPUs')" + SHOWS_BUG, FIXED, "unverified", "needs 2 GPUs"),
        ("\nfrom toy.stats import NEW\n" + SHOWS_BUG, FIXED + "NEW = 1\n", "unverified", "NEW"),
        ("\ndef test_new():\n    assert mean([0, 0]) == 0\n", FIXED, "not-red", "no case fails"),
        (SHOWS_BUG, BUGGY + "# No better.\n", "still-red", "wrong mean"),
        (SHOWS_BUG, "import not_installed\n" + FIXED, "still-red", "not_installed"),
    ],
    ids=["import", "gpu", "skip", "new name", "passes before", "fails after", "broken by the fix"],
)
def test_commits_own_tests_that_prove_nothing(tmp_path, added, fixed, expected, reason):
    proof = prove_upstream(tmp_path, CONTROL, added, fixed)
    assert proof.verdict == expected, proof.reason
    assert reason in proof.reason


@pytest.mark.parametrize(("added", "expected"), [(SHOWS_BUG, "passes"), (NEEDS_GPU, "unverified")])
def test_present_fix_needs_the_commits_test_and_not_only_the_forks(tmp_path, added, expected):
    tree = Overlay(folder_tree(tmp_path / "tree", {**ENGINE, PATH: CONTROL}), FIX)
    assert confirm(upstream_fix(tmp_path, CONTROL, CONTROL + added), ADAPTER, tree, ProveOptions()).verdict == expected


def test_with_test_adds_a_missing_file_and_keeps_the_forks(tmp_path):
    fix = upstream_fix(tmp_path, CONTROL, CONTROL + SHOWS_BUG)
    tree = folder_tree(tmp_path / "tree", ENGINE)
    assert leave.test_files(fix, ADAPTER, tree) == {PATH: File((CONTROL + SHOWS_BUG).encode())}
    assert leave.test_files(fix, ADAPTER, Overlay(tree, {PATH: File(b"# ours\n")})) == {}
