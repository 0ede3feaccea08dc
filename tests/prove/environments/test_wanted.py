"""What a tree asks for, and which environment serves it. Nothing is installed here."""

import platform
import shlex
import sys

import pytest
from packaging.requirements import Requirement

from backport.errors import InputError
from backport.formats.environment import Manifest
from backport.model.adapter import NO_ADAPTER
from backport.model.tree import SYMLINK, File, MemoryTree
from backport.prove.environments import environment_for, store
from backport.prove.environments.fit import best_fit
from backport.prove.environments.wanted import wanted_by
from backport.prove.options import ProveOptions
from backport.read.adapters import choose_adapter

LINUX = {"sys_platform": "linux", "python_version": "3.11", "python_full_version": "3.11.0"}
PYPROJECT = """
[project]
name = "Mill"
version = "1.5"
requires-python = ">=4"
dependencies = ["gears>=1", "paint; sys_platform == 'win32'"]
[project.optional-dependencies]
test = ["gauge", "mill[fast]"]
fast = ["turbo", "mill[test]"]
dev = ["linter"]
[dependency-groups]
tests = ["bench", {include-group = "common"}]
common = ["rags", {include-group = "tests"}]
docs = ["ink"]
"""
METADATA = """Name: mill
Version: 1.5
Requires-Dist: gears>=1
Requires-Dist: gauge; extra == "test"
Requires-Dist: ink; extra == "docs"
Provides-Extra: test
Provides-Extra: docs

Requires-Dist: prose
"""


def tree_of(files):
    return MemoryTree({path: text if isinstance(text, File) else File(text.encode()) for path, text in files.items()})


def asked(files, adapter=NO_ADAPTER, device="cpu"):
    return sorted(str(r) for r in wanted_by(tree_of(files), adapter, device, LINUX).requirements if r.name != "pytest")


def adapter_of(folder, environment, extends=None):
    folder.mkdir()
    parent = f"extends: {extends}\n" if extends else ""
    (folder / "adapter.yaml").write_text(f"format: 1\nname: {folder.name}\npackages: [mill]\n{parent}{environment}")
    return choose_adapter(MemoryTree({}), folder.name, [folder.parent])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, []),
        ({"pyproject.toml": PYPROJECT}, ["bench", "gauge", "gears>=1", "rags", "turbo"]),
        ({"mill-1.5.dist-info/METADATA": METADATA}, ["gauge", "gears>=1"]),
        ({"setup.cfg": "[options]\ninstall_requires=\n  gears\n[options.extras_require]\ndev=oil"}, ["gears", "oil"]),
        ({"requirements.txt": "gears", "requirements-dev.txt": "-e .[x]\noil"}, ["gears", "oil"]),
        ({"requirements-dev.txt": "linter", "tests/requirements.txt": "gauge"}, ["gauge"]),
        ({"pyproject.toml": "[tool.setuptools.dynamic]\ndependencies={file='in.txt'}", "in.txt": "oil"}, ["oil"]),
        ({"requirements.txt": "\ufeffA_b == 1 \\\r\n  --hash=sha256:00 # why\r\n\r\n--pre\r\n"}, ["a-b==1"]),
        ({"requirements.txt": "-r r/a.txt\ng[x]>1", "r/a.txt": "-r ../requirements.txt\nG<3"}, ["g[x]<3,>1"]),
        ({"requirements.txt": "-c pins.txt\ngears", "pins.txt": "gears==2\nunused==1"}, ["gears==2"]),
        ({"requirements.txt": File(b"r/a.txt", SYMLINK), "r/a.txt": "gears"}, ["gears"]),
    ],
)
def test_a_project_that_no_adapter_knows(files, expected):
    assert asked(files) == expected


@pytest.mark.parametrize(
    ("path", "data"),
    [
        ("pyproject.toml", b"[project"),
        ("pyproject.toml", b"[project]\ndependencies = 'gears'"),
        ("setup.cfg", b"no section"),
        ("requirements.txt", "gears".encode("utf-16")),
    ],
)
def test_a_broken_file_is_named(path, data):
    with pytest.raises(InputError) as caught:
        asked({path: File(data)})
    assert caught.value.where == path


def test_an_adapter_inherits_and_its_own_word_wins(tmp_path):
    base = """environment:
      add: [gauge, rags]
      leave_out: [gpu_*]
      variables: {MODE: slow, KEPT: "1"}
      cpu: {requirements: [cpu.txt], stand_ins: [gpu_one]}
      cuda: {requirements: [cuda.txt]}
    """
    adapter_of(tmp_path / "mill", base)
    own = "environment: {add: [gpu-two], leave_out: [rags], cpu: {variables: {MODE: fast}}}"
    derived = adapter_of(tmp_path / "acme", own, extends="mill")
    files = {"cpu.txt": "gears\ngpu-one\ngpu-two==2", "cuda.txt": "fans", "requirements.txt": "unread"}
    assert asked(files, derived) == ["gauge", "gears", "gpu-two==2"]
    assert asked(files, derived, "cuda") == ["fans", "gauge", "gpu-two"]
    assert derived.needs("cpu").variables == {"MODE": "fast", "KEPT": "1"}
    assert (derived.needs("cpu").stand_ins, derived.needs("cuda").stand_ins) == (("gpu_one",), ())

    installed = {"mill-1.5.dist-info/METADATA": METADATA, "mill-1.5.dist-info/RECORD": "mill/__init__.py,,"}
    installed |= {"awl-1.dist-info/METADATA": "Requires-Dist: wrong", "awl-1.dist-info/RECORD": "awl.py,,"}
    assert asked(installed, derived) == ["gauge", "gears>=1", "gpu-two"]


def test_a_mistake_in_an_adapter_is_named(tmp_path):
    with pytest.raises(InputError, match="`gears 2` is not a requirement"):
        asked({}, adapter_of(tmp_path / "mill", "environment: {add: [gears 2]}"))
    with pytest.raises(InputError, match="a dotted Python name"):
        adapter_of(tmp_path / "acme", "environment: {stand_ins: [gpu-one]}")


@pytest.mark.parametrize(
    ("requirement", "fits"),
    [
        ("gears>=5,<6", True),
        ("gears==5.1", True),
        ("gears==5.1.*", True),
        ("gears==5.4", False),
        ("gears==4.9", False),
        ("gears<5.3", False),
        ("gears!=5.3", False),
        ("gears[fast]", False),
        ("belts", False),
        ("ghost==1", True),
        ("ghost==2", False),
    ],
)
def test_which_requirements_an_environment_serves(requirement, fits):
    same = dict.fromkeys(("name", "family", "device", "python", "sources", "created"), "")
    built = Manifest(
        format=1, requirements=("gears", "ghost==1"), versions={"gears": "5.3"}, reasons={}, size=0, **same
    )
    assert bool(best_fit([Requirement(requirement)], [built], exact=False)) == fits


def test_a_users_python_hears_of_everything_at_once_and_gets_the_levers(shelf, tmp_path):
    adapter = adapter_of(tmp_path / "mill", "environment: {distributions: {mill: cpu}, stand_ins: [gpu_one]}")
    tree = tree_of({"pyproject.toml": PYPROJECT, "requirements.txt": "msgspec<0.1"})
    found = environment_for(tree, adapter, ProveOptions(python=sys.executable), build=False)
    assert (found.name, found.python) == (None, sys.executable)
    assert found.missing == ("gears", "gauge", "turbo", "bench", "rags")
    assert {"gears>=1", *found.missing[1:]} <= set(shlex.split(found.advice.partition("install them: ")[2]))
    assert f"msgspec<0.1: has {found.versions['msgspec']}" in found.unmet
    assert (found.unbuilt["distributions"], found.unbuilt["stand_ins"]) == ({"mill": "1.5+cpu"}, ["gpu_one"])
    assert f"python>=4: has {platform.python_version()}" in found.unmet
    assert "with --env" in environment_for(tree, adapter, ProveOptions(), build=False).advice
    assert store.built_environments() == []
