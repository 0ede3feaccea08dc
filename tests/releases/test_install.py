"""The tool as users get it: outside the checkout, from a wheel and from a git URL."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from backport.release.settings import load_settings
from support.git import Repo
from support.releases import copy_release, lasting_downloads

pytestmark = pytest.mark.releases
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name in ("backports", "kernels", "patches", "fork_adapters"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    Repo(folder).commit({})
    return folder


def wheel(project, folder):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", folder, project], check=True)
    return next(folder.glob("*.whl"))


def git_url(project, _):
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_applies_and_proves_only_with_the_extra(project, tmp_path, source):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run(
        [tmp_path / "venv/bin/pip", "install", "--quiet", "--no-compile", source(project, tmp_path)], check=True
    )
    tool, tree = tmp_path / "venv/bin/backport", tmp_path / "tree"
    with lasting_downloads():
        subprocess.run([tool, "fetch", "pypi:vllm==0.29.0", tree], cwd=tmp_path, check=True)
    # The cache may have answered that, and this one has to ask the index.
    absent = subprocess.run([tool, "fetch", "pypi:vllm==0.29.99", "absent"], cwd=tmp_path, capture_output=True)
    assert b"nearest versions" in absent.stderr

    def run(*arguments):
        done = subprocess.run([tool, *arguments, "--json"], cwd=tree, capture_output=True)
        return done.returncode, json.loads(done.stdout)["results"][0]

    code, result = run("apply", "qsa-clamp", "--require-proof")
    assert (code, result["status"]) == (3, "rejected")
    code, result = run("apply", "qsa-clamp")
    assert (code, result["status"], result["proof"]) == (0, "applied", "unverified")
    assert "[verify]" in result["evidence"]["reason"]
    assert run("revert", "qsa-clamp")[0] == 0

    # Lends the extra's packages, which take gigabytes. Python reads no .pth file there, so the checkout stays unseen.
    site = next(tmp_path.glob("venv/lib/*/site-packages"))
    (site / "extra.pth").write_text(str(Path(find_spec("torch").origin).parents[1]))
    code, result = run("apply", "qsa-clamp", "--require-proof")
    assert (code, result["status"], result["proof"]) == (0, "applied", "proven")
    assert not [name for name in ("backports", "kernels", "patches") if (site / name).exists()]


@pytest.mark.parametrize(
    ("platform", "python", "torch", "triton"),
    [
        ("x86_64-manylinux_2_28", "3.10", "2.6.0", "3.2.0"),
        ("x86_64-manylinux_2_28", "3.12", "2.9.0", "3.5.0"),
        ("aarch64-apple-darwin", "3.12", "2.9.0", None),
    ],
)
def test_the_verify_extra_resolves_to_wheels_beside_an_engines_torch(tmp_path, platform, python, torch, triton):
    (tmp_path / "engine.txt").write_text(f"torch=={torch}\n")
    index = load_settings().index
    command = [sys.executable, "-m", "uv", "pip", "compile", ROOT / "pyproject.toml", "engine.txt", "--extra=verify"]
    options = [f"--python-platform={platform}", f"--python-version={python}", "--only-binary=:all:", "--quiet"]
    environment = os.environ | ({"UV_DEFAULT_INDEX": index} if index else {})
    subprocess.run([*command, *options, "--output-file=pins.txt"], cwd=tmp_path, env=environment, check=True)
    pins = dict(re.findall(r"^([\w.-]+)==(\S+)", (tmp_path / "pins.txt").read_text(), re.MULTILINE))
    assert (pins["torch"], pins.get("triton"), "pytest" in pins) == (torch, triton, True)


@pytest.mark.skipif(not shutil.which("cosign") or not shutil.which("openssl"), reason="needs cosign and openssl")
def test_the_manuals_signing_commands_end_in_cosigns_approval(tmp_path):
    section = (ROOT / "docs/records.md").read_text().partition("## Signing")[2]
    commands = section.partition("```sh\n")[2].partition("```")[0]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    tree = copy_release("vllm", "0.29.0", tmp_path / "tree")
    done = subprocess.run(["sh", "-ec", commands], cwd=tree, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (0, "Verified OK"), done.stderr
