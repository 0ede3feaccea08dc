"""Whole proofs by the tests that came with an upstream commit."""

from pathlib import Path

import pytest

from backport.decide.proofs import confirm_fix, prove_fix
from backport.formats.environment import EnvironmentSpec
from backport.model.change import Change, FileChange
from backport.model.tree import File, Overlay
from backport.model.values import replace
from backport.patch.diffs import format_diff
from backport.patch.patchfile import read_patch
from backport.prove import leave
from backport.prove.import_memo import ImportMemo
from backport.prove.options import ProveOptions
from backport.read.fixes import fix_from_changes
from backport.system.standby import keeping_programs
from support.git import memory_tree
from support.toy import ADAPTER, BUGGY, ENGINE, FIXED, outcomes

PATH = "tests/test_stats.py"
STATS = "toy/stats.py"
HEAD = "import pytest\nfrom toy import stats\nfrom toy.stats import mean\n\ndef test_older():\n    assert False\n"
SHOWS_BUG = "\ndef test_mean():\n    assert mean([2, 4]) == 3, 'wrong mean'\n"
# Upstream's helper is sound, and a fork may have its own.
HELPED = "from toy.helper import keep\n\n" + FIXED.replace("return sum(values)", "return sum(keep(values))")
HELPER = "def keep(values):\n    return values\n"
LONG = "\ndef test_long():\n    assert mean([1, 1, 1]) == 1\n"


def commit(added, fixed=FIXED, support=None):
    """A fix that adds tests to a file. `support` are further files that upstream has before and after it."""
    tests = HEAD + added
    tree = memory_tree({**ENGINE, "toy/helper.py": HELPER, STATS: fixed, PATH: tests, **(support or {})})
    files = (
        FileChange(STATS, STATS, BUGGY.encode(), fixed.encode()),
        FileChange(PATH, PATH, HEAD.encode(), tests.encode()),
    )
    return fix_from_changes([Change(files, tree=tree)], "mean", "commit")


def prove(added, fixed=FIXED, own=None, support=None, **options):
    """The fork is an installed package: it has no tests, so the plan leaves the commit's out."""
    fork = memory_tree({**ENGINE, "toy/helper.py": HELPER, **(own or {})})
    return prove_fix(
        commit(added, fixed, support), ADAPTER, fork, {STATS: File(fixed.encode())}, ProveOptions(**options)
    )


def test_only_the_commits_tests_run_and_they_get_their_support_files():
    support = {
        "tests/conftest.py": "import pytest\n@pytest.fixture\ndef rows(): return open('tests/rows').read().split()"
    }
    added = "\ndef test_mean(rows):\n    assert mean([*map(int, rows)]) == 3\n"
    proof = prove(added, support={**support, "tests/rows": "2 4"})
    assert proof.verdict == "proven", proof.reason
    assert [outcomes(run) for run in (proof.red, proof.green, proof.red_again)] == [
        {"test_mean": "failed"},
        {"test_mean": "passed"},
        {"test_mean": "failed"},
    ]
    assert (proof.not_tested, proof.red.cases[0].shows_bug) == ([], True)


def test_tests_that_cannot_run_here_are_listed_and_leave_the_proof():
    added = (
        "\ndef test_gpu():\n    raise AssertionError('Torch not compiled with CUDA enabled')\n"
        "\ndef test_package():\n    import not_installed\n"
        "\ndef test_machine():\n    assert stats.__name__ == 'a big machine'\n"
    )
    proof = prove(SHOWS_BUG + added)
    assert (proof.verdict, len(proof.not_tested)) == ("proven", 3)
    assert proof.summary == (
        "1 case ran: 1 red without the fix and green with it; 3 not tested: needs a GPU (1), "
        "needs the package not_installed (1), fails in the same way on upstream's own fixed tree (1)"
    )


def test_an_import_of_a_new_name_does_not_hide_a_real_failure():
    added = "\nfrom toy.stats import LIMIT\nfrom toy.lacking import other\n\ndef test_limit():\n    assert LIMIT == 1\n"
    proof = prove(added + SHOWS_BUG, FIXED + "LIMIT = 1\n")
    assert proof.verdict == "proven", proof.reason
    assert {case.id: case.shows_bug for case in proof.red.cases} == {
        f"{PATH}::test_limit": False,
        f"{PATH}::test_mean": True,
    }


def test_a_new_name_proves_nothing_in_any_disguise():
    refactored = "def total(values):\n    return sum(values)\n\n" + BUGGY.replace("(values):", "(values, scale=1):")
    added = """
from unittest import mock
from toy.stats import total

def test_import():
    assert total([1]) == 1

def test_identity():
    assert vars(stats).get("to" + "tal") is total

def test_attribute():
    assert stats.total([1]) == 1

def test_hasattr():
    assert hasattr(stats, "total")

def test_keyword():
    assert mean([0], scale=2) == 0

def test_mock():
    with mock.patch.object(stats, "total", create=True, return_value=0) as helper:
        mean([1])
    helper.assert_called_once()
"""
    proof = prove(added, refactored.replace("return sum(values) /", "return total(values) /"))
    assert (proof.verdict, proof.green.count("passed"), proof.red.count("error")) == ("unverified", 6, 6)
    assert proof.reason.startswith("the fix's tests pass with it")


@pytest.mark.parametrize(
    ("added", "reason"),
    [
        ("\nimport not_installed\n" + SHOWS_BUG, "needs the package not_installed"),
        ("\n@pytest.mark.skip('needs 2 GPUs')" + SHOWS_BUG, "skipped: needs 2 GPUs"),
        ("\ndef test_new():\n    assert mean([0, 0]) == 0\n", "passes without the fix too"),
        ("\ndef test_text():\n    assert '+ 1' not in open(stats.__file__).read()\n", "runs none of the changed lines"),
    ],
    ids=["package", "skip", "passes before", "reads the source"],
)
def test_tests_that_prove_nothing_leave_the_fix_unverified(added, reason):
    proof = prove(added)
    assert proof.verdict == "unverified"
    assert reason in proof.reason


def test_a_swallowed_look_up_on_the_red_side_alone_proves_nothing():
    # An unknown service fails in the resolver itself, without a packet being sent.
    looks_up = (
        "import socket\n\ndef mean(values):\n    try:\n        socket.getaddrinfo('localhost', 'no-such-service')\n"
        "    except OSError:\n        return 0\n"
    )
    proof = prove(SHOWS_BUG, own={STATS: looks_up})
    assert proof.verdict == "unverified"
    assert "asks for the network" in proof.reason


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        ("return values[1:]", "AssertionError"),
        ("return values.padded", "AttributeError"),
        ("return undefined", "NameError"),
        ("return keep(values, 1)", "TypeError"),
        ("__import__('os').abort()", "signal 6"),
        ("__import__('os')._exit(0)", "exited with 0"),
        ("__import__('time').sleep(600)", "did not finish in 20 s"),
    ],
)
def test_one_test_that_fails_only_in_the_fork_rejects_the_fix(action, reason):
    own = {"toy/helper.py": f"def keep(values):\n    if len(values) > 2:\n        {action}\n    return values\n"}
    proof = prove(LONG + SHOWS_BUG, HELPED, own, timeout=20 if "sleep" in action else None)
    assert (proof.verdict, outcomes(proof.green)["test_mean"]) == ("still-red", "passed")
    assert reason in proof.reason.replace("assert ", "AssertionError")


@pytest.mark.parametrize("helper", ["import not_installed", "import os; os.abort()", "keep = undefined"])
def test_a_fix_with_which_the_tests_no_longer_load_is_rejected(helper):
    assert prove(SHOWS_BUG, HELPED, {"toy/helper.py": helper}).verdict == "still-red"


def test_a_package_that_the_fix_needs_upstream_too_is_the_machines_lack():
    proof = prove(SHOWS_BUG, "import not_installed\n" + FIXED)
    assert proof.verdict == "unverified"
    assert "needs the package not_installed" in proof.reason


def test_a_test_of_a_name_that_the_fork_lacks_blocks_the_proof():
    added = "\ndef test_helper():\n    import toy.helper\n    assert toy.helper.keep([]) == []\n"
    proof = prove(SHOWS_BUG + added, own={"toy/helper.py": ""})
    assert proof.verdict == "unverified"
    assert "expects code that the fork does not have" in proof.reason


def test_a_wrapped_failure_in_a_mixin_is_read_by_its_cause():
    added = """
import unittest

class Checks:
    def test_mean(self):
        try:
            self.assertEqual(mean([2, 4]), 3)
        except AssertionError:
            raise Exception("gave up")

class Plain(Checks, unittest.TestCase):
    pass
"""
    proof = prove(added)
    assert (proof.verdict, proof.red.cases[0].message) == ("proven", "AssertionError: 2.0 != 3")


def test_a_broken_import_in_the_forks_code_is_a_bug():
    proof = prove(SHOWS_BUG, own={STATS: "from toy.helper import gone\n" + FIXED})
    assert (proof.verdict, [case.id for case in proof.red_again.cases]) == ("proven", [PATH])


def test_a_present_fix_needs_the_commits_test_and_says_which_lines_ran():
    tree = memory_tree({**ENGINE, STATS: "OURS = 1\n" + FIXED, PATH: HEAD})
    proof = confirm_fix(commit(SHOWS_BUG), ADAPTER, tree, ProveOptions())
    assert (proof.verdict, outcomes(proof.green)) == ("passes", {"test_mean": "passed"})
    assert [(lines.first, lines.last, lines.ran) for lines in proof.changed_lines] == [(3, 3, True)]


@pytest.mark.parametrize(
    ("tests", "expected"), [(HEAD + SHOWS_BUG, "passes"), ("def test_ours(): import toy.stats", "unverified")]
)
def test_a_patch_files_test_is_found_by_its_hunks(tests, expected):
    fix = fix_from_changes(read_patch(format_diff(commit(SHOWS_BUG).changes[0].files), "fix.patch"), "fix.patch")
    tree = memory_tree({**ENGINE, STATS: FIXED, PATH: tests})
    assert confirm_fix(fix, ADAPTER, tree, ProveOptions()).verdict == expected


def test_with_test_adds_a_missing_file_and_keeps_the_forks():
    fix, tree = commit(SHOWS_BUG), memory_tree(ENGINE)
    assert leave.test_files(fix, ADAPTER, tree) == {PATH: File((HEAD + SHOWS_BUG).encode())}
    assert leave.test_files(fix, ADAPTER, Overlay(tree, {PATH: File(b"# ours\n")})) == {}


def test_a_fix_that_only_removes_a_test_runs_none():
    code = FileChange(STATS, STATS, BUGGY.encode(), FIXED.encode())
    fix = fix_from_changes([Change((code, FileChange(PATH, PATH, (HEAD + LONG).encode(), HEAD.encode())))], "mean")
    proof = prove_fix(fix, ADAPTER, memory_tree(ENGINE), {STATS: File(FIXED.encode())}, ProveOptions())
    assert (proof.verdict, proof.green) == ("unverified", None)


def test_a_stand_in_answers_an_import_and_its_use_proves_nothing():
    adapter = replace(ADAPTER, environments=(EnvironmentSpec(stand_ins=("fast_kernels",)),))
    fixed = {STATS: File(f"import fast_kernels\n{FIXED}".encode())}
    uses = "def mean(values):\n  try:\n    return fast_kernels.mean(values)\n  except Exception:\n    return 0\n"
    proofs = [
        prove_fix(
            commit(SHOWS_BUG),
            adapter,
            memory_tree({**ENGINE, STATS: f"import fast_kernels\n{code}"}),
            fixed,
            ProveOptions(),
        )
        for code in (BUGGY, uses)
    ]
    assert [proof.verdict for proof in proofs] == ["proven", "unverified"]
    assert "fast_kernels is absent, and a stand-in answered its import" in proofs[0].green.substitutions
    assert "asks for the real fast_kernels.mean" in proofs[1].reason


def test_a_missing_package_gets_the_command_to_run():
    proof = prove("\nimport not_installed\n" + SHOWS_BUG, command=("backport", "apply", "a fix.patch"))
    assert proof.hint.endswith("run backport apply 'a fix.patch' --env")


def test_the_hubs_variables_pass_through_and_no_daemon_outlives_its_side(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    added = """
import fcntl, os, subprocess

def test_mean():
    lock = open(os.environ["HF_HOME"] + "/lock", "w")
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    subprocess.Popen(["sleep", "600"], pass_fds=[lock.fileno()], start_new_session=True)
    assert mean([2, 4]) == 3
"""
    assert prove(added).verdict == "proven"


def test_the_fixes_of_a_batch_share_one_interpreter_and_nothing_else(tmp_path):
    parents = tmp_path / "parents"
    added = f"""
def test_mean():
    import json, os
    print(os.getppid(), file=open({str(parents)!r}, "a"))
    assert not hasattr(json, "seen") and "SEEN" not in os.environ
    json.seen = os.environ["SEEN"] = "1"
    assert mean([2, 4]) == 3
"""
    with keeping_programs():
        verdicts = [prove(added, fixed).verdict for fixed in (FIXED, BUGGY + "# Nothing is mended.\n", FIXED)]
    assert verdicts == ["proven", "unverified", "proven"]
    (parent,) = set(parents.read_text().split())
    assert not Path("/proc", parent).exists()


def test_a_test_can_freeze_and_thaw_its_own_objects():
    added = """
def test_mean():
    import gc, weakref
    class Node: pass
    node = Node()
    node.itself, watched = node, weakref.ref(node)
    gc.freeze()
    del node
    gc.collect()
    assert watched()
    gc.unfreeze()
    gc.collect()
    assert not watched() and mean([2, 4]) == 3
"""
    assert prove(added).verdict == "proven"


def test_only_what_the_last_tests_asked_for_is_imported_ahead():
    def remembered(statement):
        prove(f"\n{statement}\n{SHOWS_BUG}")
        return set(ImportMemo(["toy"]).read())

    assert "jinja2" in remembered("import jinja2")
    assert "jinja2" in remembered("import jinja2")
    assert "jinja2" not in remembered("import os")


def test_tests_that_lack_a_model_say_so_without_waiting(tmp_path, monkeypatch):
    hub = tmp_path / "huggingface_hub"
    hub.mkdir()
    errors = ("OfflineModeIsEnabled", "LocalEntryNotFoundError", "RepositoryNotFoundError")
    (hub / "utils.py").write_text("".join(f"class {name}(OSError): pass\n" for name in errors))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    added = """
import functools, time
from huggingface_hub.utils import OfflineModeIsEnabled

@functools.cache
def look_up():
    try:
        raise OfflineModeIsEnabled()
    except OSError:
        time.sleep(3600)

@pytest.mark.parametrize("size", [1, 2])
def test_model(size):
    if not look_up():
        raise ValueError("no such folder")
"""
    proof = prove(SHOWS_BUG + added, timeout=60)
    assert proof.summary.endswith("2 not tested: needs a model (2)")
    assert proof.verdict == "proven"


def test_two_test_files_of_one_name_both_run():
    tests = {f"tests/{folder}/test_stats.py": HEAD + SHOWS_BUG for folder in ("cpu", "unit")}
    files = [FileChange(path, path, HEAD.encode(), text.encode()) for path, text in tests.items()]
    files.append(FileChange(STATS, STATS, BUGGY.encode(), FIXED.encode()))
    fix = fix_from_changes([Change(tuple(files))], "mean", "commit")
    proof = prove_fix(fix, ADAPTER, memory_tree(ENGINE), {STATS: File(FIXED.encode())}, ProveOptions())
    assert proof.summary == "2 cases ran: 2 red without the fix and green with it"


def test_a_bare_assertion_in_the_forks_code_gives_its_place():
    proof = prove(SHOWS_BUG, own={STATS: "def mean(values):\n    assert not values\n"})
    assert proof.red.cases[0].message == f"AssertionError:  ({STATS}:2)"
