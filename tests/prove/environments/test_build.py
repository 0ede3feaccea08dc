"""Environments built by the real uv, from wheels of our own."""

import base64
import functools
import http.server
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from backport.errors import EnvironmentFault
from backport.prove.environments import store
from support.cli import backport

COMMAND = [sys.executable, "-m", "backport"]


def folders():
    return sorted(path.name for path in store.folder_of("").iterdir() if path.is_dir())


@pytest.fixture
def fork(tmp_path):
    (tmp_path / "fork").mkdir()
    (tmp_path / "fork/requirements.txt").write_text("gears\n")
    return tmp_path / "fork"


def test_it_has_the_requirements_with_their_bytecode_and_is_built_once(shelf):
    shelf.wheel("gears", "1.0", "oil>=2")
    shelf.wheel("oil", "2.1")
    built = shelf.environment("gears\n")
    assert built.versions == {"gears": "1.0", "oil": "2.1", "pytest": "8.0"}
    assert (built.unmet, built.missing, built.advice) == ((), (), None)
    assert list(Path(built.python).parents[1].glob("lib/*/site-packages/oil/__pycache__/*.pyc"))
    assert subprocess.check_output([built.python, "-c", "import oil; print(oil.VERSION)"]) == b"2.1\n"
    assert "3 packages" in shelf.said[-1]

    shelf.said.clear()
    assert shelf.environment("# the same\nGears\n") == built
    assert shelf.said == []


def test_a_later_pin_serves_an_earlier_tree_and_says_so(shelf):
    shelf.wheel("gears", "1.2")
    shelf.wheel("gears", "1.4")
    newer = shelf.environment("gears==1.4")
    older = shelf.environment("gears==1.2")
    assert (older.name, older.unmet) == (newer.name, ("gears==1.2: has 1.4",))

    exact = shelf.environment("gears==1.2", exact=True)
    assert (exact.versions["gears"], exact.unmet) == ("1.2", ())
    assert shelf.environment("gears==1.2").name == exact.name


def test_a_further_environment_keeps_the_versions_and_shares_the_files(shelf):
    shelf.wheel("gears", "1.0")
    shelf.wheel("belts", "1.0")
    first = shelf.environment("gears")
    shelf.wheel("gears", "1.1")
    second = shelf.environment("belts")
    assert second.versions == {"belts": "1.0", "gears": "1.0", "pytest": "8.0"}
    assert shelf.environment("gears\nbelts").name == second.name
    compiled = [next(Path(e.python).parents[1].glob("lib/*/*/gears/__pycache__/*.pyc")) for e in (first, second)]
    assert compiled[0].samefile(compiled[1])


@pytest.mark.parametrize(
    ("asked", "taken"),
    [
        ("torch==2.9.0", "2.9.0+cpu"),
        ("torch==2.10.0", "2.11.0+cpu"),
        ("torch==2.15", "2.13.0+cpu"),
        ("torch", "2.13.0+cpu"),
    ],
)
def test_the_nearest_cpu_torch_is_taken_over_the_pin(shelf, asked, taken):
    shelf.torch("2.9.0+cpu", "2.10.0", "2.11.0+cpu", "2.13.0+cpu", "2.15.0")
    built = shelf.environment(asked)
    assert built.versions["torch"] == taken
    assert "nvidia-cublas" not in built.versions
    assert ("triton" in built.versions) == (sys.platform == "linux")
    assert any("CPU build" in sentence for sentence in built.unmet) == (asked in ("torch==2.10.0", "torch==2.15"))


def test_torchvision_follows_torch_and_no_package_brings_cuda(shelf):
    shelf.torch("2.13.0+cpu", "2.15.0")
    for vision, torch in (("0.26.0", "2.11.0"), ("0.28.0", "2.13.0"), ("0.30.0", "2.15.0")):
        shelf.wheel("torchvision", vision, f"torch=={torch}")
    shelf.wheel("pictures", "1.0", "torchvision", "torch>=2.15", "nvidia-cublas")
    built = shelf.environment("pictures")
    assert (built.versions["torch"], built.versions["torchvision"]) == ("2.13.0+cpu", "0.28.0")
    assert built.unmet == ("nvidia-cublas: not installed (a CUDA library, which a run on the CPU does not need)",)


def test_cuda_torch_is_taken_only_when_asked_for(shelf):
    shelf.torch("2.15.0")
    with pytest.raises(EnvironmentFault, match="no CPU build of torch") as caught:
        shelf.environment("torch")
    assert "--cuda-torch" in caught.value.hint
    assert folders() == []
    assert "nvidia-cublas" in shelf.environment("torch", allow_cuda_torch=True).versions


def test_a_gpu_gets_the_cuda_build_although_the_cpu_build_sorts_later(shelf):
    shelf.torch("2.13.0", "2.13.0+cpu")
    built = shelf.environment("torch==2.13.0", device="cuda")
    assert (built.versions["torch"], built.versions["nvidia-cublas"]) == ("2.13.0", "13.0")


def test_what_cannot_be_had_is_named_and_the_rest_is_installed(shelf):
    shelf.wheel("gears", "1.0")
    shelf.wheel("belts", "3.0")
    shelf.sdist("rusty", "1.0", "def build_wheel(*a, **k): raise SystemExit('no compiler')")
    requirements = "ghost\ngears==7\nrusty\nbelts\n./vendored"
    built = shelf.environment(requirements)
    assert built.versions == {"belts": "3.0", "gears": "1.0", "pytest": "8.0"}
    assert built.missing == ("ghost", "rusty")
    starts = ["ghost: not installed (No solution", "gears==7: has 1.0 (No solution", "rusty: not installed (Failed"]
    assert [sentence[: len(start)] for sentence, start in zip(built.unmet, starts, strict=False)] == starts
    assert "./vendored" in built.unmet[3]
    assert shelf.environment(requirements) == built


def test_without_pytest_there_is_no_environment(shelf):
    next(shelf.folder.glob("pytest-*")).unlink()
    with pytest.raises(EnvironmentFault, match="pytest cannot be installed"):
        shelf.environment("gears")
    assert folders() == []


def test_constraints_hold_and_a_change_to_them_builds_anew(shelf, tmp_path, monkeypatch):
    shelf.wheel("gears", "1.0")
    shelf.wheel("gears", "2.0")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PIP_CONSTRAINT", "limits.txt")
    Path("limits.txt").write_text("gears<2\n")
    assert shelf.environment("gears").versions["gears"] == "1.0"
    Path("limits.txt").write_text("gears<3\n")
    assert shelf.environment("gears").versions["gears"] == "2.0"


@pytest.fixture
def index(shelf, tmp_path, monkeypatch):
    """Two loopback indexes, /main and /extra, that let in only `me` with the password `s3cret`.

    A third, /bucket, answers 403 for a package that it lacks, as indexes on object storage do.
    """

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] == f"Basic {base64.b64encode(b'me:s3cret').decode()}":
                return super().do_GET()
            return self.send_error(403 if self.path.startswith("/bucket") else 401)

        def log_message(self, *arguments):
            pass

    handler = functools.partial(Handler, directory=tmp_path / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.delenv("PIP_NO_INDEX")
        monkeypatch.setenv("PIP_RETRIES", "0")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1,localhost")
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_best_version_of_all_indexes_wins_and_the_password_stays_secret(shelf, index, fork, tmp_path, monkeypatch):
    shelf.wheel("gears", "2.0", folder=tmp_path / "site/main/gears")
    shelf.wheel("gears", "1.0", folder=tmp_path / "site/extra/gears")
    bucket = index.replace("127.0.0.1", "localhost")
    monkeypatch.setenv("PIP_INDEX_URL", f"http://me:s3cret@{index}/main")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"http://{bucket}/bucket http://me:s3cret@{index}/extra")
    shelf.wheel("belts", "1.0", folder=tmp_path / "site")
    (fork / "requirements.txt").write_text(f"gears\nghost\nbelts @ http://me:s3cret@{index}/belts-1.0-py3-none-any.whl")
    done = backport("env", "create", "-C", fork, "--json")
    assert done.result["versions"] == {"belts": "1.0", "gears": "2.0", "pytest": "8.0"}
    assert "s3cret" not in done.out + done.err
    stored = [path for path in store.folder_of("").rglob("*") if path.is_file() and not path.is_symlink()]
    assert [path for path in stored if b"s3cret" in path.read_bytes()] == []


@pytest.mark.parametrize("fault", ["wrong password", "no server"])
def test_an_index_that_fails_is_a_fault_and_not_a_missing_package(shelf, index, fork, monkeypatch, fault):
    address = index if fault == "wrong password" else "127.0.0.1:0"
    monkeypatch.setenv("PIP_INDEX_URL", f"http://me:wr0ng@{address}/main")
    done = backport("env", "create", "-C", fork)
    assert done.code == 4
    assert ("answered 401" if fault == "wrong password" else "uv failed") in done.err
    assert "wr0ng" not in done.err
    assert folders() == []


def test_a_killed_build_is_never_used_and_is_cleared_away(shelf, fork, tmp_path):
    started = tmp_path / "started"
    shelf.sdist("gears", "1.0", f"import time\ndef build_wheel(*a, **k): open({str(started)!r}, 'w'); time.sleep(99)")
    with subprocess.Popen([*COMMAND, "env", "create", "-C", fork], stderr=subprocess.DEVNULL) as process:
        while not started.exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    assert backport("env", "list", "--json").json["results"] == []
    shelf.wheel("gears", "2.0")
    assert [backport("env", "create", "-C", fork, "--json").result["name"]] == folders()


def test_two_runs_at_once_build_one_environment(shelf, fork):
    shelf.wheel("gears", "1.0")
    command = [*COMMAND, "env", "create", "-C", fork]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    said = [run.communicate()[1] for run in runs]
    assert [run.returncode for run in runs] == [0, 0]
    assert sum("installing" in text for text in said) == 1
    assert len(folders()) == 1


def test_an_environment_whose_python_is_gone_is_built_again(shelf):
    first = shelf.environment("")
    Path(first.python).unlink()
    assert Path(shelf.environment("").python).exists()
    assert folders() == [first.name]


def test_create_list_and_remove(shelf, fork):
    shelf.wheel("gears", "1.0")
    assert "no environments" in backport("env", "list").out
    created = backport("env", "create", "-C", fork, "--json").result
    name = created["name"]
    assert not created["reused"]
    assert backport("env", "create", "-C", fork).out.startswith(f"reused {name}: 2 packages")
    assert name in backport("env", "list").out
    assert [backport("env", "remove", *words).code for words in ((), (name, "--all"), (name, ".."))] == [2, 2, 2]
    assert folders() == [name]

    hold = f"from backport.prove.environments import store; print(store.claim({name!r}), flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as user:
        assert user.stdout.readline() == b"True\n"
        assert "another run is using" in backport("env", "remove", "--all").err
        user.communicate(b"\n")
    assert backport("env", "remove", name).out == f"removed {name}\n"
    assert folders() == []
    assert not Path(os.environ["BACKPORT_CACHE"], "uv").exists()
