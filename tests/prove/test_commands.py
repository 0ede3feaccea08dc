"""Regressions of kind `command`, on a small C++ project."""

import shutil

import pytest

from backport.decide.proofs import prove_fix
from backport.model.adapter import NO_ADAPTER
from backport.model.tree import File
from backport.prove.options import ProveOptions
from support.git import snapshot
from support.toy import folder_tree, make_fix, outcomes

BUGGY = "inline int blocks(int tokens, int size) { return tokens / size; }\n"
FIXED = "inline int blocks(int tokens, int size) { return (tokens + size - 1) / size; }\n"
MAIN = r"""
    #include <assert.h>
    #include <stdio.h>
    #include "blocks.h"

    static int check(FILE *report, const char *name, int tokens, int wanted) {
        bool wrong = blocks(tokens, 4) != wanted;
        if (wrong) printf("%s: too few blocks\n", name);
        fprintf(report, "<testcase classname='blocks' name='%s'>%s</testcase>", name,
                wrong ? "<failure message='too few blocks'/>" : "");
        return wrong;
    }

    int main(int count, char **words) {
        if (count > 1 && words[1][0] == 'a') assert(blocks(5, 4) == 2);
        if (count > 1 && words[1][0] == 'c' && blocks(5, 4) != 2) __builtin_trap();
        FILE *report = fopen("report.xml", "w");
        fputs("<testsuite>", report);
        int failed = check(report, "full", 8, 2) + check(report, "partial", 5, 2);
        fputs("</testsuite>", report);
        return fclose(report) || failed;
    }
"""
BUILD = "g++ -o test test.cpp"
needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")


def run(tmp_path, before=BUGGY, after=FIXED, extra=None, **fields):
    fix = make_fix(tmp_path / "fix", {"main.cpp": MAIN}, kind="command", files={"test.cpp": "main.cpp"}, **fields)
    tree = folder_tree(tmp_path / "tree", {"blocks.h": before, **(extra or {})})
    untouched = snapshot(tree.folder)
    proof = prove_fix(fix, NO_ADAPTER, tree, {"blocks.h": File(after.encode())}, ProveOptions())
    assert snapshot(tree.folder) == untouched
    return proof


@needs_compiler
def test_junit_gives_each_case(tmp_path):
    proof = run(
        tmp_path, build=BUILD, run=("./test",), junit="report.xml", shows_bug=("partial",), fails_with="too few"
    )
    assert proof.verdict == "proven", proof.reason
    assert outcomes(proof.red) == {"blocks.full": "passed", "blocks.partial": "failed"}


@needs_compiler
@pytest.mark.parametrize(
    ("command", "fails_with", "expected"),
    [
        ("./test", "^partial: too few", "proven"),
        ("./test", "too many", "not-red"),
        ("./test assert", "Assertion", "proven"),
        ("./test assert", "too few", "error"),
        ("./test crash", ".*", "error"),
        ("./missing", ".*", "error"),
        ("exit 77", ".*", "unverified"),
    ],
)
def test_exit_code_counts_only_with_the_declared_output(tmp_path, command, fails_with, expected):
    assert run(tmp_path, build=BUILD, run=command, fails_with=fails_with).verdict == expected


@needs_compiler
@pytest.mark.parametrize("fields", [{"build": BUILD, "run": "./test"}, {"run": f"{BUILD} && ./test"}])
def test_compile_error_is_not_red(tmp_path, fields):
    proof = run(tmp_path, before="// blocks() comes with the fix\n", fails_with="blocks", **fields)
    assert proof.verdict == "error"
    assert proof.reason.startswith("without the fix")


PASSED = "<testsuite><testcase name='a'/></testsuite>"
CRASHED = "<testsuite><testcase name='a'><failure message='SEGFAULT'/></testcase></testsuite>"


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("true", "no test is in report.xml"),
        ("echo '<testsuite' > report.xml", "not a JUnit report"),
        (f'echo "{PASSED}" > report.xml; exit 2', "no test failed, yet"),
        (f'echo "{CRASHED}" > report.xml; exit 8', "SEGFAULT"),
    ],
)
def test_report_that_cannot_be_trusted_is_an_error(tmp_path, command, reason):
    proof = run(tmp_path, extra={"report.xml": PASSED}, run=command, junit="report.xml")
    assert proof.verdict == "error"
    assert reason in proof.reason


def test_hang_is_an_error(tmp_path):
    proof = run(tmp_path, run="echo too few; sleep 300", fails_with="too few", timeout=0.3)
    assert (proof.verdict, proof.reason) == ("error", "without the fix, the command did not finish in 0.3 s")
