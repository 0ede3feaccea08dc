"""Runs the fork's own checks on the result, in a scratch repository where the fix is the only uncommitted change."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from backport.formats.config import Check
from backport.model.tree import Overlay, Tree
from backport.prove.portable import portable
from backport.prove.scratch import scratch_copy, write_files
from backport.read.target import Target
from backport.result import CheckResult
from backport.system.git import Git
from backport.system.process import as_words, last_lines, run_command

TIMED_OUT = 124
_FILES = "{files}"
# The user's hooks, signing, filters and identity have no business in a throw-away commit.
_SEALED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_LITERAL_PATHSPECS": "1"} | {
    f"GIT_{role}_{field}": "backport" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")
}


def run_checks(checks: Sequence[Check], target: Target, after: Tree, changed: list[str]) -> list[CheckResult]:
    if not checks:
        return []
    files = {path: after.read(path) for path in changed}
    existing = [path for path, file in files.items() if file]
    with scratch_copy(Overlay(after, {path: target.tree.read(path) for path in changed})) as scratch:
        git = Git(scratch)
        git.run("init", "--quiet", "--template=", env=_SEALED)
        git.run("config", "gc.auto", "0", env=_SEALED)
        git.run("config", "core.compression", "0", env=_SEALED)
        git.run("add", "--all", env=_SEALED)
        _add(git, [path for path in changed if target.tree.read(path)])
        git.run("commit", "--quiet", "--allow-empty", "--message=Before the fix", env=_SEALED)
        results = []
        for check in checks:
            # An earlier check may have reformatted them.
            write_files(scratch, files)
            _add(git, existing, "--intent-to-add")
            results.append(_run(check, scratch, existing))
        return results


def _add(git: Git, paths: list[str], *options: str) -> None:
    if paths:
        listed = b"\0".join(map(os.fsencode, paths))
        git.run("add", "--force", *options, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=listed, env=_SEALED)


def _run(check: Check, scratch: Path, paths: list[str]) -> CheckResult:
    words = [f"./{path}" if path.startswith("-") else path for path in paths]
    if isinstance(check.run, str):
        command = as_words(check.run.replace(_FILES, shlex.join(words)))
    else:
        command = [part for word in check.run for part in (words if word == _FILES else [word])]
    finished = run_command(command, cwd=scratch, timeout=check.timeout)
    output = portable(last_lines(finished.output, 40))
    if finished.timed_out:
        output = f"{output}\ndid not finish in {check.timeout:g} s".lstrip()
    code = TIMED_OUT if finished.timed_out else finished.code
    return CheckResult(name=check.name, command=command, exit_code=code, output=output)
