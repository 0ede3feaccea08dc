import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from backport.system.process import run_command

# One child stays in the group; the other leaves its session and its parent.
SPAWN = "sleep 300 & echo $! > pids; (setsid sleep 300 & echo $! >> pids); touch started"
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to the supervisor")


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def survivors(folder):
    pids = (folder / "pids").read_text().split()
    assert len(pids) == 2
    return [pid for pid in pids if Path("/proc", pid).exists()]


def test_input_output_and_exit_code(tmp_path):
    finished = run_command("cat; echo oops >&2; exit 3", cwd=tmp_path, timeout=60, stdin=b"\xffin", split=True)
    assert (finished.code, finished.output, finished.errors, finished.timed_out) == (3, "\ufffdin", "oops\n", False)


@pytest.mark.parametrize(("command", "code"), [(["./no-such-program"], 127), ("kill -SEGV $$", 139)])
def test_codes_follow_the_shell(tmp_path, command, code):
    assert run_command(command, cwd=tmp_path, timeout=60).code == code


@linux
def test_time_limit_ends_children_and_daemons(tmp_path):
    assert run_command(f"{SPAWN}; sleep 300", cwd=tmp_path, timeout=3).timed_out
    assert not survivors(tmp_path)


@linux
def test_nothing_outlives_a_command_that_ends(tmp_path):
    assert run_command(SPAWN, cwd=tmp_path, timeout=60).code == 0
    assert not survivors(tmp_path)


@linux
def test_nothing_outlives_a_killed_tool(tmp_path):
    script = f"from backport.system.process import *; run_command({SPAWN + '; sleep 300'!r}, cwd=Path(), timeout=300)"
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as tool:
        wait_for((tmp_path / "started").exists)
        os.kill(tool.pid, signal.SIGKILL)
    wait_for(lambda: not survivors(tmp_path))


def test_no_key_or_path_to_one_is_passed_on(tmp_path, monkeypatch):
    key = tmp_path / "key"
    key.write_text("-----BEGIN OPENSSH PRIVATE KEY-----\nnot a real one\n")
    hidden = {"BACKPORT_KEY_PASSWORD": "x", "ANY_NAME": str(key), "INLINE": key.read_text(), "SSH_AUTH_SOCK": "x"}
    for name, value in {**hidden, "KEPT": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    listed = run_command(["env"], cwd=tmp_path, timeout=60, env={"BACKPORT_GIVEN": "1"}).output
    names = {line.partition("=")[0] for line in listed.splitlines()}
    assert names.isdisjoint(hidden)
    assert {"KEPT", "BACKPORT_GIVEN"} <= names
