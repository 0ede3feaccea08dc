"""The tool as users get it: outside the checkout, from a wheel and from a git URL."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support.git import Repo
from support.releases import copy_release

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
    subprocess.run([tmp_path / "venv/bin/pip", "install", "--quiet", source(project, tmp_path)], check=True)
    tree = copy_release("vllm", "0.29.0", tmp_path / "tree")

    def run(*arguments):
        done = subprocess.run([tmp_path / "venv/bin/backport", *arguments, "--json"], cwd=tree, capture_output=True)
        return done.returncode, json.loads(done.stdout)["results"][0]

    code, result = run("apply", "qsa-clamp", "--require-proof")
    assert (code, result["status"]) == (3, "rejected")
    code, result = run("apply", "qsa-clamp")
    assert (code, result["status"], result["proof"]) == (0, "applied", "unverified")
    assert "[verify]" in result["evidence"]["reason"]
    assert run("revert", "qsa-clamp")[0] == 0

    # Lends the extra's packages, which take gigabytes. Python reads no .pth file there, so the checkout stays unseen.
    site = next(tmp_path.glob("venv/lib/*/site-packages"))
    (site / "extra.pth").write_text(sysconfig.get_path("purelib"))
    code, result = run("apply", "qsa-clamp")
    assert (code, result["status"], result["proof"]) == (0, "applied", "proven")
    assert not [name for name in ("backports", "kernels", "patches") if (site / name).exists()]
