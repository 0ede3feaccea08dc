"""Patch files whose paths need another strip level, that leave content out, or that come with `--base`."""

import subprocess

import pytest

from support.cli import backport
from support.git import Repo, snapshot, write_files
from support.patches import diff

LIMITS = "engine/core/limits.py"
TEXT = "def window(count, size):\n    first = 0\n    last = count\n    return range(first, last)\n"
OLD = {"engine/__init__.py": "", "engine/names.py": 'PREFIX = "req"\n', LIMITS: TEXT}
FIX = {LIMITS: TEXT.replace("= count", "= min(count, size)")}
SIZES = {"engine/core/sizes.py": "PAGE = 16\n"}
IMAGE = "usr/local/lib/python3.12/dist-packages/"


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    return Repo(tmp_path_factory.mktemp("diffs"), {"start": ""})


@pytest.fixture
def fork(tmp_path):
    return write_files(tmp_path / "fork", OLD)


@pytest.fixture
def save(repo, tmp_path):
    def save(change, *options, under="", old=OLD, name="fix.patch"):
        trees = ({under + path: text for path, text in files.items()} for files in (old, {**old, **change}))
        before, after = ({path: text for path, text in tree.items() if text is not None} for tree in trees)
        return write_files(tmp_path, {name: diff(repo, before, after, *options)}) / name

    return save


def sources(folder):
    return {path: data.decode() for path, data in snapshot(folder, ignore=(".git", ".backport")).items()}


def apply(fork, *arguments):
    return backport("apply", *arguments, "-C", fork, "--json")


@pytest.mark.parametrize(
    ("under", "options", "level"), [(IMAGE, (), 6), ("python/", (), 2), ("python/", ("--no-prefix",), 1)]
)
@pytest.mark.parametrize("is_given", [True, False])
def test_a_prefix_comes_off_edited_new_and_renamed_files(save, fork, under, options, level, is_given):
    change = {**FIX, **SIZES, "engine/names.py": None, "engine/labels.py": OLD["engine/names.py"]}
    patch = save(change, "-M", *options, under=under)
    assert apply(fork, patch, *([f"-p{level}"] if is_given else [])).result["status"] == "applied"
    assert sources(fork) == {path: text for path, text in {**OLD, **change}.items() if text is not None}
    again = apply(fork, patch, *([] if is_given else [f"-p{level}"])).result
    assert (again["status"], again["reason"]) == ("present", "its files are as it left them")


def test_a_diff_of_the_package_itself_gets_its_folder_back(fork, tmp_path):
    write_files(tmp_path / "work", {**OLD, **FIX, **{p.replace("engine", "engine.orig"): t for p, t in OLD.items()}})
    made = subprocess.run(["diff", "-ru", "engine.orig", "engine"], cwd=tmp_path / "work", capture_output=True)
    assert apply(fork, write_files(tmp_path, {"fix.patch": made.stdout}) / "fix.patch").code == 0
    assert sources(fork) == {**OLD, **FIX}


def test_absolute_paths_are_refused_with_the_level_that_fits(fork, tmp_path):
    labels = f"--- /{IMAGE}{LIMITS}.orig\n+++ /{IMAGE}{LIMITS}\n"
    hunk = "@@ -3 +3 @@\n-    last = count\n+    last = min(count, size)\n"
    patch = write_files(tmp_path, {"fix.patch": labels + hunk}) / "fix.patch"
    assert apply(fork, patch).json["error"]["hint"] == f"Give -p6, which makes it {LIMITS}."
    assert apply(fork, patch, "-p6").code == 0
    assert sources(fork) == {**OLD, **FIX}


def test_two_levels_that_fit_are_both_named(save, fork):
    write_files(fork, {"core/limits.py": TEXT})
    hint = apply(fork, save(FIX, under="python/")).json["error"]["hint"]
    assert hint == f"Say which is meant: -p2 makes it {LIMITS}; -p3 makes it core/limits.py."


def test_a_name_alone_does_not_choose_the_level(save, fork):
    patch = save({LIMITS: "MOST = 2\n"}, under="vendored/", old={LIMITS: "MOST = 1\n"})
    assert "the names fit, but not the text" in apply(fork, patch).json["error"]["message"]


def test_a_level_beyond_the_path_is_refused(save, fork):
    assert "-p9 takes off more folders" in apply(fork, save(FIX), "-p9").json["error"]["message"]


@pytest.mark.parametrize(("under", "new", "level"), [("python/", SIZES, 2), (IMAGE, {"extra.py": "X = 1\n"}, 6)])
def test_no_folder_is_guessed_for_a_new_file(save, fork, under, new, level):
    patch = save(new, under=under)
    assert f"-p{level} makes it {next(iter(new))}" in apply(fork, patch).json["error"]["hint"]
    assert sources(fork) == OLD
    assert apply(fork, patch, f"-p{level}").code == 0
    assert sources(fork) == {**OLD, **new}
    assert apply(fork, patch).result["status"] == "present"


def test_a_new_package_is_created(save, fork):
    assert apply(fork, save({"plugins/extra.py": "X = 1\n"})).result["status"] == "applied"


def test_files_outside_the_stripped_folder_are_left_out_by_name(save, fork):
    old = {f"python/{LIMITS}": TEXT}
    result = apply(fork, save({f"python/{LIMITS}": FIX[LIMITS], "router/main.py": "X = 1\n"}, old=old)).result
    assert (result["status"], result["left_out"], result["partial"]) == ("applied", ["router/main.py"], True)
    assert sources(fork) == {**OLD, **FIX}


@pytest.mark.parametrize("together", [True, False])
def test_patches_of_one_name_keep_labels_of_their_own(save, fork, together):
    patches = [save(FIX, name="limits/fix.patch"), save(SIZES, name="sizes/fix.patch")]
    runs = [patches] if together else [[patch] for patch in patches]
    labels = [result["fix"] for run in runs for result in apply(fork, *run).json["results"]]
    assert labels == ["fix.patch", "sizes/fix.patch"]
    assert [backport("status", patch, "-C", fork, "--json").result["fix"] for patch in patches] == labels


def test_a_binary_stub_matters_only_if_its_file_is_wanted(save, fork):
    patch = save({**FIX, "engine/table.bin": b"\0\1"})
    assert "without its data: engine/table.bin" in apply(fork, patch).json["error"]["message"]
    result = apply(fork, patch, "--exclude", "*.bin").result
    assert (result["status"], result["left_out"], result["partial"]) == ("applied", ["engine/table.bin"], True)


def test_a_plain_diffs_binary_notice_can_be_excluded_too(fork, tmp_path):
    write_files(tmp_path / "a", {**OLD, "docs/a.png": b"\0\1"})
    write_files(tmp_path / "b", {**OLD, **FIX, "docs/a.png": b"\0\2"})
    made = subprocess.run(["diff", "-ruN", "a", "b"], cwd=tmp_path, capture_output=True)
    patch = write_files(tmp_path, {"fix.patch": made.stdout}) / "fix.patch"
    write_files(fork, {"docs/a.png": b"\0\1"})  # A package without its docs would leave the file out unasked.
    assert "without its data: docs/a.png" in apply(fork, patch).json["error"]["message"]
    assert apply(fork, patch, "--exclude", "docs/*").result["left_out"] == ["docs/a.png"]


@pytest.mark.parametrize(("content", "options"), [("one\n", ["-D"]), (b"\0one", [])])
def test_a_deletion_without_its_content_goes_by_the_blob_id(save, fork, content, options):
    patch = save({"data": None, **FIX}, *options, old={**OLD, "data": content})
    write_files(fork, {"data": "the fork's own\n"})
    assert apply(fork, patch).result["problems"][0]["kind"] == "changed-file"
    write_files(fork, {"data": content})
    assert apply(fork, patch).result["status"] == "applied"
    assert sources(fork) == {**OLD, **FIX}
    assert apply(fork, patch).result["status"] == "present"


def test_a_deletion_without_its_content_is_not_recorded_without_it(save, tmp_path):
    patch, empty = save({"engine/names.py": None}, "-D"), write_files(tmp_path / "empty", {})
    done = backport("record", patch, "--name", "drop", "-C", empty)
    assert done.code == 2 and "git diff -D" in done.err


MOVED = {LIMITS: None, "engine/core/bounds.py": TEXT}


@pytest.mark.parametrize("kind", ["folder", "revision", "upstream"])
def test_a_base_lets_a_patch_follow_moved_code(save, tmp_path, kind):
    fork, old = Repo(tmp_path / "fork", OLD), Repo(tmp_path / "old", OLD)
    fork.commit(MOVED)
    old.git("tag", "v1")
    base = {"folder": [old], "revision": ["HEAD^"], "upstream": ["v1", "--from", old]}[kind]
    patch = save(FIX)
    assert apply(fork, patch).result["status"] == "conflict"
    assert apply(fork, patch, "--base", *base).result["status"] == "applied"
    assert fork.read("engine/core/bounds.py") == FIX[LIMITS]
    assert backport("status", patch, "-C", fork, "--json").result["reason"] == "its files are as it left them"


def test_a_series_shares_one_base(save, fork, tmp_path):
    later = {LIMITS: FIX[LIMITS].replace("first = 0", "first = 1")}
    patches = save(FIX), save(later, old={**OLD, **FIX}, name="later.patch")
    assert apply(fork, *patches, "--base", write_files(tmp_path / "old", OLD)).code == 0
    assert sources(fork) == {**OLD, **later}


@pytest.mark.parametrize("text", ["import os\n\n\n" + TEXT, TEXT.replace("\n", "\r\n")])
def test_a_patch_fits_its_base_at_an_offset_or_with_other_line_endings(save, fork, tmp_path, text):
    padded = {LIMITS: "#\n" * 4 + TEXT}
    patch = save({LIMITS: "#\n" * 4 + FIX[LIMITS]}, "-U1", old=padded)
    assert apply(fork, patch, "--base", write_files(tmp_path / "old", {LIMITS: text})).code == 0
    assert sources(fork) == {**OLD, **FIX}


@pytest.mark.parametrize(
    ("old", "cause"),
    [(FIX, "is in it already"), ({LIMITS: "X = 1\n"}, "fits nowhere"), ({"other.py": ""}, "there is no such file")],
)
def test_a_patch_that_does_not_fit_its_base_is_refused(save, fork, tmp_path, old, cause):
    error = apply(fork, save(FIX), "--base", write_files(tmp_path / "old", old)).json["error"]
    assert error["message"].startswith(f"does not fit {tmp_path / 'old'}: {LIMITS}: ")
    assert error["message"].endswith(cause)


def test_an_unknown_base_is_refused(save, fork):
    assert "neither a folder nor a revision" in apply(fork, save(FIX), "--base", "v9").json["error"]["message"]


@pytest.mark.parametrize("second", ["def give(pool):\n", "if True:\n"])
def test_a_deletion_without_context_does_not_take_a_twin_line(save, fork, second):
    first = "def take(pool):\n    pool.used += 1\n    pool.release_the_lock()\n\n\n"
    fixed = f"{first}{second}    pool.used -= 1\n"
    patch = save({LIMITS: fixed}, "-U0", old={LIMITS: fixed + "    pool.release_the_lock()\n"})
    write_files(fork, {LIMITS: fixed + "\n\nDEFAULT = None\n"})
    assert apply(fork, patch).result["status"] != "applied"
    assert sources(fork)[LIMITS] == fixed + "\n\nDEFAULT = None\n"
