from backport.formats.config import Check
from backport.model.tree import File, Overlay
from backport.prove.checks import TIMED_OUT, run_checks
from backport.read.target import open_target
from support.git import Repo, snapshot, write_files


def check(folder, files, *checks):
    target = open_target(folder)
    return run_checks(checks, target, Overlay(target.tree, files), list(files))


def test_git_sees_only_the_fix_and_the_target_stays_as_it_is(tmp_path):
    repo = Repo(tmp_path, {"a.py": "x = 1\n", "dirty.py": "y = 1\n", "gone.py": ""})
    write_files(tmp_path, {"dirty.py": "y = 2 \n"})
    before = snapshot(tmp_path)
    files = {"a.py": File(b"x = 2\n"), "new file.py": File(b"z = 1 \n"), "gone.py": None}

    tidy, whitespace, listed = check(
        repo.path,
        files,
        Check(name="rewrite", run="truncate -s 0 {files}"),
        Check(name="whitespace", run=("git", "diff", "--check")),
        Check(name="list", run=("ls", "{files}")),
    )

    assert (tidy.exit_code, whitespace.exit_code) == (0, 2)
    assert "new file.py:1: trailing whitespace" in whitespace.output
    assert "dirty.py" not in whitespace.output
    assert listed.output.splitlines() == ["a.py", "new file.py"]
    assert snapshot(tmp_path) == before


def test_plain_folder_with_a_hanging_and_a_missing_check(tmp_path):
    write_files(tmp_path, {"a.py": ""})
    checks = Check(name="hang", run="sleep 300", timeout=0.2), Check(name="missing", run=("no-such-linter",))
    hang, missing = check(tmp_path, {"a.py": File(b"x = 1\n")}, *checks)
    assert (hang.exit_code, hang.output) == (TIMED_OUT, "did not finish in 0.2 s")
    assert (missing.exit_code, missing.output) == (127, "no-such-linter cannot be run: No such file or directory")
