"""Records notice what an installer does to the package."""

import shutil

import pytest

from backport.provenance import build
from support.engine import FIX, NEW_FILE, OTHER_FIX, START, WINDOW, ask, carry, save_patch
from support.git import Repo, snapshot, write_files
from support.wheels import assert_record_is_true, install, uninstall, with_metadata


@pytest.fixture
def patch(site, tmp_path):
    """A fix that release 1.0 carries."""
    patch = save_patch(tmp_path, FIX)
    carry(site, patch)
    return patch


def code(site):
    return snapshot(site, ignore=(".backport",))


@pytest.mark.parametrize("name", ["engine", "engine_fork"])
def test_a_fix_that_the_new_release_has_is_retired_and_not_reverted(site, patch, name):
    uninstall(site)
    before = code(install(site, "2.0", START | FIX, name))
    assert ask("status", site).result["retirable"]
    refused = ask("revert", site, patch)
    assert refused.code == 2 and "retire" in refused.json["error"]["hint"]
    assert ask("retire", site, patch).code == 0
    audit = ask("audit", site)
    assert (audit.code, audit.result["status"], code(site)) == (0, "retired", before)


def test_a_fix_is_not_retired_before_an_upgrade(site, patch):
    assert ask("retire", site, patch).code == 1


def test_a_wiped_fix_is_missed_and_then_belongs_to_the_new_release(site, patch):
    before = code(install(site, "1.1", START))
    [finding] = ask("audit", site).json["findings"]
    assert finding["kind"] == "removed-fix" and "engine 1.1 replaced engine 1.0" in finding["message"]
    carry(site, patch)
    assert not ask("status", site).result["retirable"]
    ask("revert", site, patch)
    assert code(site) == before


def test_revert_leaves_alone_the_half_that_the_new_release_has(site, tmp_path):
    patch = save_patch(tmp_path, FIX | OTHER_FIX)
    carry(site, patch)
    before = code(install(site, "2.0", START | FIX))
    assert ask("retire", site, patch).code == 1
    assert ask("revert", site, patch).result["status"] == "reverted"
    assert code(site) == before and ask("audit", site).json["results"] == []


def test_revert_takes_a_fix_out_of_the_distribution_that_stayed(site, tmp_path):
    tools = {"gauge/__init__.py": "LIMIT = 1\n"}
    install(site, "5", tools, "gauge")
    patch = save_patch(tmp_path, FIX | {"gauge/__init__.py": "LIMIT = 2\n"}, before=START | tools)
    carry(site, patch)
    install(site, "2.0", START | FIX)
    assert ask("retire", site, patch).code == 1
    ask("revert", site, patch)
    assert ((site / WINDOW).read_text(), (site / "gauge/__init__.py").read_text()) == (FIX[WINDOW], "LIMIT = 1\n")


def test_lines_that_a_later_fix_brought_are_not_the_releases(site, patch, tmp_path):
    install(site, "1.1", START)
    carry(site, save_patch(tmp_path, FIX | OTHER_FIX, "both.patch"))
    assert ask("retire", site, patch).code == 1


def test_lines_that_were_typed_in_are_not_the_releases(site, patch):
    write_files(install(site, "1.1", START), FIX)
    assert ask("retire", site, patch).code == 1


def test_another_fix_in_the_same_file_does_not_hold_a_retirement_up(site, patch, tmp_path):
    install(site, "2.0", START | FIX)
    carry(site, save_patch(tmp_path, {WINDOW: FIX[WINDOW] + "\n\nFIRST = 0\n"}, "first.patch", START | FIX))
    assert [result["fix"] for result in ask("retire", site).json["results"]] == ["fix.patch"]


def test_a_partial_fix_stays_partial_when_it_is_retired(site, tmp_path):
    carry(site, save_patch(tmp_path, FIX | {"csrc/clamp.cu": "int clamp();\n"}))
    install(site, "2.0", START | FIX)
    ask("retire", site)
    result = ask("audit", site).result
    assert (result["status"], result["partial"]) == ("retired", True)


def test_with_upstream_the_retirement_names_the_commit(site, tmp_path):
    upstream = Repo(tmp_path / "upstream", START)
    commit = upstream.commit(FIX, "Clamp the window")
    carry(site, commit, "--from", upstream)
    install(site, "2.0", START | FIX)
    assert ask("retire", site, "--from", upstream).result["absorbed_by"] == commit


@pytest.mark.parametrize("change", [FIX, NEW_FILE])
def test_an_uninstalled_package_has_no_fix_and_no_finding(site, tmp_path, change):
    patch = save_patch(tmp_path, change)
    carry(site, patch)
    uninstall(site)
    assert ask("status", site).json["results"] == []
    assert ask("apply", site, patch).result["status"] == "needs-prerequisite"
    audit = ask("audit", site)
    assert (audit.code, audit.result["status"]) == (0, "uninstalled")
    assert "engine 1.0 was uninstalled" in audit.result["reason"]


def test_deleted_metadata_is_no_uninstall(site, patch):
    shutil.rmtree(site / "engine-1.0.dist-info")
    assert ask("audit", site).result["status"] == "present"


def test_metadata_that_an_upgrade_left_behind_does_not_hide_it(site, patch):
    write_files(site, with_metadata("engine", "0.9", START | FIX | OTHER_FIX))
    assert ask("status", site).result["retirable"]


def test_a_record_without_a_distribution_works_as_before(site, tmp_path, monkeypatch):
    patch = save_patch(tmp_path, FIX)
    with monkeypatch.context() as as_released:
        as_released.setattr(build, "distributions_of", lambda paths, site: ())
        carry(site, patch)
    assert ask("audit", site).result["status"] == "present"
    assert ask("revert", site, patch).result["status"] == "reverted"
    assert (site / WINDOW).read_text() == START[WINDOW]
    assert_record_is_true(site)
