"""A distribution's RECORD stays true."""

import pytest

from backport.system import disk
from support.engine import FIX, NEW_FILE, OTHER_FIX, PAGES, SIZES, START, WINDOW, ask, carry, save_patch
from support.git import snapshot, write_files
from support.wheels import assert_record_is_true, install, listed

RECORD = "engine-1.0.dist-info/RECORD"


@pytest.mark.parametrize("change", [FIX, NEW_FILE, {PAGES: None}, {"engine/new/a,b.json": "{}\n"}])
def test_apply_keeps_it_true_and_revert_restores_it(site, tmp_path, change):
    before, patch = (site / RECORD).read_bytes(), save_patch(tmp_path, change)
    result = carry(site, patch)
    assert_record_is_true(site)
    assert [file["path"] for file in result["files"]] == list(change) and "RECORD" not in result["diff"]
    assert ask("revert", site, patch).result["status"] == "reverted"
    assert (site / RECORD).read_bytes() == before


def test_a_series_lists_the_last_content_of_each_file(site, tmp_path):
    second = save_patch(tmp_path, {SIZES: "PAGE = 32\n", **OTHER_FIX}, "second.patch", START | NEW_FILE)
    assert ask("apply", site, save_patch(tmp_path, FIX | NEW_FILE), second).code == 0
    assert_record_is_true(site)


def test_continue_lists_the_resolution(site, tmp_path):
    install(site, "1.0", START | {WINDOW: START[WINDOW].replace("= count", "= size - 1")})
    assert ask("apply", site, save_patch(tmp_path, FIX | NEW_FILE), "--markers").code == 1
    write_files(site, {WINDOW: START[WINDOW].replace("= count", "= min(count, size - 1)")})
    assert ask("continue", site).result["status"] == "applied"
    assert_record_is_true(site)


def test_the_rows_of_deleted_bytecode_go(site, tmp_path):
    stale, other = "engine/core/__pycache__/window.cpython-312.pyc", "engine/__pycache__/pages.cpython-312.pyc"
    install(site, "1.0", START | {stale: "old", other: "kept"})
    carry(site, save_patch(tmp_path, FIX))
    assert_record_is_true(site)
    assert other in listed(site) and stale not in listed(site)


def test_a_new_file_goes_to_its_package_and_not_to_a_plug_in(site, tmp_path):
    install(site, "3", {"engine/core/plug.py": ""}, name="a_plug")
    before = listed(site, "a_plug")
    carry(site, save_patch(tmp_path, NEW_FILE | {"engine_compat.py": "OLD = 1\n"}))
    assert {SIZES, "engine_compat.py"} <= listed(site).keys() and listed(site, "a_plug") == before


def test_the_target_may_be_the_folder_of_the_package(site, tmp_path):
    carry(site / "engine", save_patch(tmp_path, FIX | NEW_FILE), "-p2", "--records", tmp_path / "records")
    assert (site / SIZES).exists()
    assert_record_is_true(site)


def test_the_code_is_not_written_without_it(site, tmp_path, monkeypatch):
    before, put_draft = snapshot(site), disk.put_draft

    def fail_at_record(path):
        if path == site / RECORD:
            raise OSError(28, "No space left on device")
        put_draft(path)

    monkeypatch.setattr(disk, "put_draft", fail_at_record)
    assert ask("apply", site, save_patch(tmp_path, FIX | NEW_FILE)).code == 4
    assert snapshot(site) == before
