"""`-C pkg:NAME` and `--config FILE`."""

import json
import os
import venv

import pytest

from support.engine import FIX, OTHER_FIX, PAGES, START, WINDOW, ask, carry, save_patch
from support.git import Repo, write_files
from support.wheels import install


@pytest.fixture
def python(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(tmp_path / "image", symlinks=True)
    return tmp_path / "image/bin/python"


@pytest.fixture
def packages(python):
    [folder] = python.parents[1].glob("lib/*/site-packages")
    return folder


@pytest.mark.parametrize("name", ["engine", "Engine-Nightly"])
def test_it_is_found_on_path_and_not_imported(python, packages, tmp_path, monkeypatch, name):
    install(packages, "1.0", START | {"engine/__init__.py": "raise SystemExit(9)\n"}, "engine_nightly")
    monkeypatch.chdir(write_files(tmp_path / "sources", START))
    monkeypatch.setenv("PATH", f"{python.parent}{os.pathsep}{os.environ['PATH']}")
    carry(f"pkg:{name}", save_patch(tmp_path, FIX))
    assert (packages / WINDOW).read_text() == FIX[WINDOW]


def error(python, name="engine"):
    outcome = ask("status", f"pkg:{name}", "--python", python)
    assert outcome.code == 2
    return f"{outcome.json['error']['message']} {outcome.json['error']['hint']}"


def test_a_missing_package_names_the_interpreter(python):
    assert f"is not installed in {python}" in error(python)


def test_bad_names_are_refused(python):
    assert "without a version" in error(python, "engine==1.0")
    assert "is not a program" in error(python.with_name("missing"))


def test_an_editable_install_names_its_sources(python, packages, tmp_path):
    origin = {"url": (tmp_path / "my engine").as_uri(), "dir_info": {"editable": True}}
    install(packages, "1.0", {"engine-1.0.dist-info/direct_url.json": json.dumps(origin)})
    assert "editable" in (said := error(python)) and str(tmp_path / "my engine") in said


@pytest.mark.parametrize("is_installed", [True, False])
def test_a_copy_that_would_be_imported_is_named(python, packages, tmp_path, monkeypatch, is_installed):
    if is_installed:
        install(packages, "1.0", START)
    monkeypatch.setenv("PYTHONPATH", str(write_files(tmp_path / "copy", START)))
    assert f"from {tmp_path / 'copy'}" in error(python)


def test_continue_goes_on_with_the_same_configuration(site, tmp_path, monkeypatch):
    install(site, "1.0", START | {WINDOW: START[WINDOW].replace("= count", "= size - 1")})
    save_patch(tmp_path / "image/patches", FIX)
    write_files(tmp_path, {"image/b.yaml": "series: [patches/fix.patch]\nchecks: [{name: never, run: exit 7}]\n"})
    monkeypatch.chdir(tmp_path)
    assert ask("apply", site, "--config", "image/b.yaml", "--markers").code == 1
    monkeypatch.chdir(write_files(site, FIX))
    assert [check["exit_code"] for check in ask("continue", site).result["checks"]] == [7]


def test_upstream_and_patch_sets_start_at_the_file_and_decline_edits_it(site, tmp_path):
    upstream = Repo(tmp_path / "image/upstream", START)
    fix, unwanted = upstream.commit(FIX), upstream.commit(OTHER_FIX)
    config = write_files(tmp_path / "image", {"b.yaml": "upstream: upstream\npatches: [sets]\n"}) / "b.yaml"
    (tmp_path / "image/sets").mkdir()
    assert ask("record", site, fix, "--name", "clamp", "--config", config).code == 0
    assert (tmp_path / "image/sets/clamp").is_dir()
    assert ask("decline", site, unwanted, "--because", "we page otherwise", "--config", config).code == 0
    assert unwanted in config.read_text() and not (site / "backport.yaml").exists()
    assert (site / PAGES).read_text() == START[PAGES]
