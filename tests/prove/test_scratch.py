import os

import pytest

from backport.errors import EnvironmentFault
from backport.model.tree import EXECUTABLE, File, Overlay
from backport.prove.scratch import scratch_copy
from backport.prove.workcopy import kept_copy
from backport.read.target import open_target
from support.git import Repo, memory_tree, snapshot, write_files


@pytest.mark.parametrize("onto", [None, "HEAD"])
def test_copy_holds_the_overlay_and_goes_away(tmp_path, onto):
    repo = Repo(tmp_path, {"kept": "1", "changed": "1", "deleted": "1", "folder/file": "1"})
    files = {"changed": File(b"2", EXECUTABLE), "deleted": None, "folder/file": None, "folder": File(b"2")}
    with scratch_copy(Overlay(open_target(repo.path, onto=onto).tree, files)) as scratch:
        assert snapshot(scratch, ignore=()) == {"kept": b"1", "changed": b"2", "folder": b"2"}
        assert os.access(scratch / "changed", os.X_OK)
    assert not scratch.exists()


def test_submodule_comes_along(tmp_path):
    library = Repo(tmp_path / "library", {"lib.h": "1"})
    repo = Repo(tmp_path / "repo", {"main.cpp": "1"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", library.path, "third_party/library")
    with scratch_copy(open_target(repo.path).tree) as scratch:
        assert sorted(snapshot(scratch, ignore=())) == [".gitmodules", "main.cpp", "third_party/library/lib.h"]


def test_links_do_not_lead_a_write_out_of_the_copy(tmp_path):
    folder = write_files(tmp_path / "tree", {"file": "1"})
    (folder / "inside").symlink_to(folder / "file")
    (folder / "outside").symlink_to(write_files(tmp_path / "elsewhere", {}))
    tree = open_target(folder).tree
    with scratch_copy(tree) as scratch:
        (scratch / "inside").write_text("2")
    assert (folder / "file").read_text() == "1"
    with pytest.raises(EnvironmentFault, match="behind a link"), scratch_copy(Overlay(tree, {"outside/x": File(b"")})):
        pass
    assert not snapshot(tmp_path / "elsewhere")


def test_a_sparse_clone_is_copied_without_the_files_that_it_lacks(tmp_path):
    repo = Repo(tmp_path, {"code.py": "1", "docs/hidden.md": "2", "docs/lacking.png": "3"})
    blob = repo.git("rev-parse", "HEAD:docs/lacking.png")
    repo.git("sparse-checkout", "set", "--no-cone", "*.py")
    (tmp_path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    with scratch_copy(open_target(repo.path).tree) as scratch:
        assert snapshot(scratch, ignore=()) == {"code.py": b"1", "docs/hidden.md": b"2"}


def test_a_kept_copy_follows_the_tree_and_keeps_what_was_built():
    with kept_copy("a key") as copy:
        copy.hold(memory_tree({"same": "1", "changed": "1", "old/gone": "1"}))
        (copy.folder / "built").write_text("1")
        written = (copy.folder / "same").stat().st_mtime_ns
    with kept_copy("a key") as copy:
        copy.hold(memory_tree({"same": "1", "changed": "2"}))
        assert snapshot(copy.folder) == {"same": b"1", "changed": b"2", "built": b"1"}
        assert (copy.folder / "same").stat().st_mtime_ns == written
