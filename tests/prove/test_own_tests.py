"""Regressions of kind `pytest` that a patch set declares."""

import pytest

from backport.decide.proofs import confirm_fix, prove_fix
from backport.errors import InputError
from backport.model.adapter import NO_ADAPTER
from backport.model.tree import File, Overlay
from backport.prove import leave
from backport.prove.options import ProveOptions
from backport.read.target import open_target
from support.git import Repo, snapshot, write_files
from support.toy import ADAPTER, ENGINE, FIX, folder_tree, make_fix, outcomes

PATH = "tests/test_stats.py"
CONTROL = "import pytest\nfrom toy.stats import mean\n\ndef test_zeros():\n    assert mean([0]) == 0\n"
SHOWS_BUG = "\ndef test_mean():\n    assert mean([2, 4]) == 3, 'wrong mean'\n"


def prove_own(tmp_path, tests, engine=ENGINE, files=FIX, **fields):
    fix = make_fix(tmp_path / "fix", {"t.py": tests}, kind="pytest", tests=(PATH,), files={PATH: "t.py"}, **fields)
    return prove_fix(fix, NO_ADAPTER, folder_tree(tmp_path / "tree", engine), files, ProveOptions())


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
    assert prove_fix(fix, ADAPTER, open_target(repo.path).tree, FIX, ProveOptions()).verdict == "proven"


COLD_CACHES = {
    "file outside the tree": "cache = Path(OUTSIDE); cold = not cache.exists(); cache.touch()",
    "counter": "cache = Path(OUTSIDE); cache.open('a').write('x'); cold = len(cache.read_text()) < 2",
}


@pytest.mark.parametrize("warm_up", COLD_CACHES.values(), ids=COLD_CACHES)
def test_a_test_that_fails_only_the_first_time_proves_nothing(tmp_path, warm_up):
    tests = f"""
        from pathlib import Path
        from toy.stats import mean

        def test_tuned():
            {warm_up.replace("OUTSIDE", repr(str(tmp_path / "cache")))}
            assert mean([0]) == 0 and not cold
    """
    proof = prove_own(tmp_path, tests)
    assert (proof.verdict, outcomes(proof.red_again)) == ("not-red", {"test_tuned": "passed"})


def test_what_one_side_leaves_in_the_tree_does_not_reach_the_next(tmp_path):
    tests = """
        from pathlib import Path
        from toy.stats import mean

        def test_cached():
            assert Path("seed").read_text() == "1"
            Path("seed").write_text("2")
            if not Path("answer").exists():
                Path("answer").write_text(str(mean([2, 4])))
            assert Path("answer").read_text() == "3.0"
    """
    assert prove_own(tmp_path, tests, {**ENGINE, "seed": "1"}).verdict == "proven"


@pytest.mark.parametrize(
    "tests",
    [
        "@pytest.mark.xfail(run=False)\ndef test_known():\n    assert mean([1]) == 2",
        "def test_known():\n    pytest.xfail('known')\n    assert mean([1]) == 2",
        "import unittest\nclass T(unittest.TestCase):\n    @unittest.expectedFailure\n    def test_known(self): 1 / 0",
        "def test_known(subtests):\n    with subtests.test(): pytest.skip()\n    with subtests.test(): assert False",
    ],
    ids=["not run", "called", "unittest", "after a skipped sub-test"],
)
def test_an_expected_failure_is_a_failure(tmp_path, tests):
    fix = make_fix(tmp_path / "fix", kind="pytest", tests=(PATH,))
    tree = Overlay(folder_tree(tmp_path / "tree", {**ENGINE, PATH: CONTROL + SHOWS_BUG + tests}), FIX)
    proof = confirm_fix(fix, ADAPTER, tree, ProveOptions())
    assert (proof.verdict, outcomes(proof.green)["test_known"]) == ("still-red", "failed")


def test_a_test_that_only_reads_the_source_proves_nothing(tmp_path):
    tests = "import inspect, toy.stats\n\ndef test_text():\n    assert '+ 1' not in inspect.getsource(toy.stats)\n"
    proof = prove_own(tmp_path, tests)
    assert (proof.verdict, [lines.ran for lines in proof.changed_lines]) == ("error", [False])
    assert "none of the changed lines" in proof.reason


def test_evidence_says_which_changed_lines_ran(tmp_path):
    fixed = (
        "def mean(values):\n    if not values:\n        return 0\n    # Plain.\n    return sum(values) / len(values)\n"
    )
    files = {"toy/stats.py": File(fixed.encode()), "toy/mean.cu": File(b"int mean();\n"), "README.md": File(b"New\n")}
    proof = prove_own(tmp_path, CONTROL + SHOWS_BUG, files=files)
    assert [(lines.path, lines.first, lines.definition, lines.ran) for lines in proof.changed_lines] == [
        ("toy/stats.py", 2, "mean", True),
        ("toy/stats.py", 3, "mean", False),
        ("toy/stats.py", 5, "mean", True),
        ("toy/mean.cu", 1, None, False),
    ]
    assert proof.not_tested == [
        "toy/stats.py: no passing test was seen to run the changed line 3",
        "toy/mean.cu: no passing test was seen to run the changed line 1",
    ]


@pytest.mark.parametrize("own", [PATH, "tests", f"{PATH}/case.py"])
def test_with_test_overwrites_nothing_of_the_forks(tmp_path, own):
    fix = make_fix(tmp_path / "fix", {"t.py": CONTROL}, kind="pytest", tests=(PATH,), files={PATH: "t.py"})
    with pytest.raises(InputError, match="would overwrite the fork's own file"):
        leave.test_files(fix, ADAPTER, folder_tree(tmp_path / "tree", {**ENGINE, own: "# ours\n"}))


def test_with_test_replaces_what_an_earlier_version_left(tmp_path):
    write_files(tmp_path / "mean/1", {"t.py": CONTROL})
    newer = CONTROL + SHOWS_BUG
    fix = make_fix(tmp_path / "mean/2", {"t.py": newer}, kind="pytest", tests=(PATH,), files={PATH: "t.py"})
    tree = folder_tree(tmp_path / "tree", {**ENGINE, PATH: CONTROL})
    assert leave.test_files(fix, ADAPTER, tree) == {PATH: File(newer.encode())}
