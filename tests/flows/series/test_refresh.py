"""`backport refresh`, with real git as the judge of what it writes."""

import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.cli import backport
from support.git import Repo, snapshot, write_files
from support.patches import git_output

LIMITS, POOL, NAMES, QUEUE = (f"engine/{name}.py" for name in ("limits", "pool", "names", "queue"))
WINDOW = "def window(count, size):\n    first = 0\n    last = count\n    return range(first, last)\n"
TAKE = "def take(pool, count):\n    pool.lock()\n    pool.used += count\n    pool.unlock()\n    return pool.used\n"
OLD = {"engine/__init__.py": "", LIMITS: WINDOW, POOL: TAKE, NAMES: 'PREFIX = "req"\n', QUEUE: "DEPTH = 8\n"}

CLAMP = {LIMITS: WINDOW.replace("= count", "= min(count, size)")}
POSITIVE = {POOL: TAKE.replace("+= count", "+= abs(count)")}
RENAME = {NAMES: 'PREFIX = "request"\n'}
DEEPER = {QUEUE: "DEPTH = 64\n"}
ALL = {**CLAMP, **POSITIVE, **RENAME, **DEEPER}

SHIFT = {LIMITS: '"""Windows."""\n\n\n' + WINDOW}
MOVE = {POOL: None, "engine/memory/pool.py": TAKE}
CLASH = {QUEUE: "DEPTH = 16\n"}
CLAMPED = {LIMITS: '"""Windows."""\n\n\n' + CLAMP[LIMITS]}


@pytest.fixture(autouse=True)
def old(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BACKPORT_CACHE", str(tmp_path / "cache"))
    write_files(tmp_path / "old", OLD)


def changed(*changes):
    files = {path: text for change in (OLD, *changes) for path, text in change.items()}
    return {path: text for path, text in files.items() if text is not None}


def release(*changes):
    write_files(Path("new"), changed(*changes))


def commits(*changes):
    shutil.rmtree("work", ignore_errors=True)
    work = Repo("work", OLD)
    for number, change in enumerate(changes, 1):
        work.commit(change, f"Change {number}\n\nWhy it is needed.")
    return work


def save(change, *options, name="ours.patch", after=None):
    work = commits(after or {}, change)
    write_files(Path(), {name: git_output(work, "diff", *options, "HEAD^", "HEAD")})


def refresh(*arguments, patches=("ours.patch",), where=("--output", "out")):
    return backport("refresh", *patches, "--base", "old", "-C", "new", *where, *arguments, "--json")


def outcomes(done):
    return {file["path"]: file["outcome"] for patch in done.json["patches"] for file in patch["files"]}


def applied(*patches, options=()):
    """The new release after `git apply` of these patches."""
    shutil.rmtree("check", ignore_errors=True)
    check = Repo(shutil.copytree("new", "check", ignore=shutil.ignore_patterns(".git")))
    for patch in patches:
        check.git("apply", *options, Path(patch).absolute())
    return {path: data.decode() for path, data in snapshot(check.path).items()}


def test_each_file_is_kept_moved_dropped_or_rejected():
    save(ALL)
    release(SHIFT, MOVE, RENAME, CLASH)
    before = snapshot(Path("new"))
    done = refresh()
    assert done.code == 1
    assert outcomes(done) == {LIMITS: "kept", POOL: "moved", NAMES: "dropped", QUEUE: "rejected"}
    moved = {"engine/memory/pool.py": POSITIVE[POOL]}
    assert applied("out/ours.patch") == changed(CLAMPED, MOVE, moved, RENAME, CLASH)
    assert [file["path"] for file in done.json["patches"][0]["files"] if file["needs_review"]] == [POOL]
    assert snapshot(Path("new")) == before


def test_the_rejects_are_a_patch_for_the_old_release_with_its_cause():
    save(ALL)
    release(CLASH)
    refresh()
    assert f"# {QUEUE}:1: the patch and the new release changed the same code" in Path("out/ours.patch.rej").read_text()
    assert backport("apply", "out/ours.patch.rej", "-C", "old").code == 0
    assert Path("old", QUEUE).read_text() == DEEPER[QUEUE]


@pytest.mark.parametrize(
    ("options", "given", "level", "header"),
    [
        (["--no-prefix"], [], 0, f"diff --git {LIMITS} {LIMITS}"),
        (["--src-prefix=i/", "--dst-prefix=w/"], [], 1, f"diff --git i/{LIMITS} w/{LIMITS}"),
        (["--src-prefix=a/python/", "--dst-prefix=b/python/"], [], 2, f"+++ b/python/{LIMITS}"),
        (["--src-prefix=a/python/", "--dst-prefix=b/python/"], ["-p2"], 2, f"+++ b/python/{LIMITS}"),
        (["-U0"], [], 1, f"+++ b/{LIMITS}"),
    ],
)
def test_prefixes_are_kept(options, given, level, header):
    save({**CLAMP, **POSITIVE}, *options)
    release(SHIFT, MOVE)
    assert refresh(*given).code == 0
    assert header in Path("out/ours.patch").read_text().splitlines()
    moved = {"engine/memory/pool.py": POSITIVE[POOL]}
    assert applied("out/ours.patch", options=[f"-p{level}"]) == changed(CLAMPED, MOVE, moved)


@pytest.mark.parametrize("options", [["--binary", "-M"], ["--binary", "-D"]])
def test_new_deleted_renamed_and_binary_files_are_carried(options):
    change = {
        "engine/sizes.py": "PAGE = 16\n",
        QUEUE: None,
        POOL: None,
        "engine/stock.py": POSITIVE[POOL],
        "t.bin": "\0",
    }
    save(change, *options)
    release(SHIFT)
    assert set(outcomes(refresh()).values()) == {"kept"}
    assert applied("out/ours.patch") == changed(SHIFT, change)
    assert f"rename from {POOL}" in Path("out/ours.patch").read_text()


def test_a_deletion_that_the_release_made_too_is_dropped():
    save({QUEUE: None, **CLAMP})
    release({QUEUE: None})
    assert outcomes(refresh()) == {LIMITS: "kept", QUEUE: "dropped"}


def test_a_binary_stub_and_a_file_that_no_release_has_are_rejected_by_name():
    save({**CLAMP, "t.bin": "\0", "tests/test_a.py": "A = 2\n"}, after={"tests/test_a.py": "A = 1\n"})
    release()
    assert outcomes(refresh()) == {LIMITS: "kept", "t.bin": "rejected", "tests/test_a.py": "rejected"}
    rejects = Path("out/ours.patch.rej").read_text()
    assert "without its data: t.bin" in rejects and "neither release has this file" in rejects and "+A = 2" in rejects


def test_a_new_file_whose_folder_is_gone_needs_review():
    save({"engine/plugins/ours.py": "B = 1\n"}, after={"engine/plugins/theirs.py": "A = 1\n"})
    write_files(Path("old"), {"engine/plugins/theirs.py": "A = 1\n"})
    release()
    assert refresh().json["patches"][0]["files"][0]["needs_review"]


@pytest.mark.parametrize("options", [[], ["--attach"]])
def test_a_mailbox_keeps_its_headers_and_git_am_takes_it(options):
    work = commits({**CLAMP, **RENAME}, DEEPER, POSITIVE)
    Path("ours.patch").write_bytes(git_output(work, "format-patch", "--stdout", "-3", *options))
    release(SHIFT, RENAME, DEEPER)
    assert refresh().code == 0
    text = Path("out/ours.patch").read_text()
    assert f" {LIMITS} | 2 +-\n 1 file changed, 1 insertion(+), 1 deletion(-)\n" in text
    assert applied("out/ours.patch") == changed(CLAMPED, RENAME, DEEPER, POSITIVE)
    new = Repo("new", {"README": ""})
    new.git("am", "../out/ours.patch")
    assert new.git("log", "-2", "--format=%s: %b").split("\n\n") == [f"Change {n}: Why it is needed." for n in (3, 1)]


def test_a_cover_letter_stays():
    Path("ours.patch").write_bytes(
        git_output(commits(CLAMP, DEEPER), "format-patch", "--stdout", "-2", "--cover-letter")
    )
    release(SHIFT)
    refresh()
    assert "[PATCH 0/2]" in Path("out/ours.patch").read_text()
    assert applied("out/ours.patch") == changed(CLAMPED, DEEPER)


def test_comments_in_a_hand_made_patch_stay():
    save(CLAMP, name="a"), save(DEEPER, name="b")
    head = "Description: Our limits\nForwarded: no\n\n"
    Path("ours.patch").write_text(head + Path("a").read_text() + "# The queue is too short.\n" + Path("b").read_text())
    release(SHIFT)
    assert refresh().code == 0
    text = Path("out/ours.patch").read_text()
    assert text.startswith(head + "diff") and f"# The queue is too short.\ndiff --git a/{QUEUE}" in text


def test_a_patch_saved_on_windows_gives_the_same_diff():
    save(CLAMP)
    release(SHIFT)
    Path("windows.patch").write_bytes(Path("ours.patch").read_text().replace("\n", "\r\n").encode("utf-16"))
    refresh(), refresh(patches=["windows.patch"])
    assert Path("out/windows.patch").read_bytes() == Path("out/ours.patch").read_bytes()


LATER = {LIMITS: CLAMP[LIMITS].replace("range(first, last)", "range(first, last, 2)")}


def test_a_quilt_series_is_refreshed_in_order():
    save(CLAMP, name="patches/clamp.patch")
    save(RENAME, "--no-prefix", name="patches/misc/names.patch")
    save(LATER, name="patches/step.patch", after=CLAMP)
    save(DEEPER, "-R", "--src-prefix=b/", "--dst-prefix=a/", name="patches/queue.patch")
    Path("patches/series").write_text("# Ours\nclamp.patch\nmisc/names.patch -p0\nstep.patch\nqueue.patch -R\n")
    release(SHIFT, RENAME)
    assert refresh(patches=["patches"]).code == 0
    series = "# Ours\nclamp.patch\n# nothing is left of misc/names.patch -p0\nstep.patch\nqueue.patch -R\n"
    assert Path("out/series").read_text() == series
    assert applied("out/clamp.patch", "out/step.patch")[LIMITS].endswith(LATER[LIMITS])
    assert applied("out/queue.patch", options=["-R"])[QUEUE] == DEEPER[QUEUE]
    assert not Path("out/misc/names.patch").exists()


def test_a_change_that_builds_on_a_rejected_one_is_not_taken_for_done():
    checked = {QUEUE: "DEPTH = 64\nSPARE = 2\n"}
    save(checked, name="first.patch"), save(DEEPER, name="second.patch", after=checked)
    release(CLASH)
    second = refresh(patches=["first.patch", "second.patch"]).json["patches"][1]["files"][0]
    assert second["outcome"] == "rejected" and "first.patch" in second["problems"][0]["message"]


def test_patches_of_one_name_keep_their_folders():
    save(CLAMP, name="a/fix.patch"), save(DEEPER, name="b/fix.patch")
    release()
    assert refresh(patches=["a/fix.patch", "b/fix.patch"]).code == 0
    assert applied("out/a/fix.patch", "out/b/fix.patch") == changed(CLAMP, DEEPER)


def test_in_place_loses_nothing():
    save(ALL)
    original = Path("ours.patch").read_bytes()
    Path("ours.patch.orig").write_text("mine")
    release(SHIFT, CLASH)
    assert refresh(where=["--in-place"]).json["backups"] == ["ours.patch.2.orig"]
    assert (Path("ours.patch.orig").read_text(), Path("ours.patch.2.orig").read_bytes()) == ("mine", original)
    assert applied("ours.patch") == changed(CLAMPED, POSITIVE, RENAME, CLASH)
    assert "earlier refresh" in refresh(where=["--in-place"]).json["error"]["message"]


def test_stale_rejects_do_not_stay_beside_a_whole_patch():
    save(ALL)
    release(CLASH)
    refresh()
    release()
    assert refresh().code == 0
    assert sorted(snapshot(Path("out"))) == ["ours.patch", "ours.patch.orig", "ours.patch.rej.orig"]


USES_DEPTH = {LIMITS: "from engine.queue import DEPTH\n\n\n" + WINDOW.replace("= count", "= min(count, DEPTH)")}


def test_a_failed_static_check_is_shown_and_fails_the_run():
    save(USES_DEPTH)
    release({QUEUE: "LENGTH = 8\n"})
    done = refresh()
    assert (done.code, [one["symbol"] for one in done.json["patches"][0]["check_failures"]]) == (1, ["DEPTH"])
    forced = backport("refresh", "ours.patch", "--base", "old", "-C", "new", "--output", "out", "--force")
    assert forced.code == 0 and f"kept      {LIMITS}, broken" in forced.out


def test_one_file_may_use_what_another_brings():
    save({QUEUE: "DEPTH = 8\nMOST = 9\n", LIMITS: USES_DEPTH[LIMITS].replace("DEPTH", "MOST")})
    release()
    assert refresh().code == 0


@pytest.mark.parametrize("where", ["start", "release", "copy"])
def test_markers_wait_in_a_copy_until_continue(where):
    save(ALL)
    release(SHIFT, CLASH)
    before, paused = snapshot(Path("new")), refresh("--markers")
    copy = Path(paused.json["copy"])
    assert (paused.code, paused.json["marked"], Path("out").exists()) == (1, [QUEUE], False)
    folder = {"start": ".", "release": "new", "copy": copy / "engine"}[where]
    assert "still conflict markers" in backport("continue", "-C", folder).err
    edits = {QUEUE: "DEPTH = 128\n", "engine/extra.py": "EXTRA = 1\n"}
    write_files(copy, {**edits, "notes.swp": "litter"})
    done = backport("continue", "-C", folder, "--json")
    assert (done.code, outcomes(done)[QUEUE], outcomes(done)["engine/extra.py"]) == (0, "kept", "added")
    assert applied("out/ours.patch") == changed(ALL, CLAMPED, edits)
    assert snapshot(Path("new")) == before and not copy.exists()


def test_continue_stops_at_each_patch_that_conflicts():
    save(DEEPER, name="first.patch"), save(RENAME, name="second.patch")
    release(CLASH, {NAMES: 'PREFIX = "r"\n'})
    copy = Path(refresh("--markers", patches=["first.patch", "second.patch"]).json["copy"])
    write_files(copy, DEEPER)
    assert backport("continue", "--json").json["marked"] == [NAMES]
    write_files(copy, {NAMES: 'PREFIX = "r"\n'})
    assert outcomes(backport("continue", "--json")) == {QUEUE: "kept", NAMES: "dropped"}
    assert sorted(snapshot(Path("out"))) == ["first.patch"]


@pytest.mark.parametrize(("edits", "outcome"), [(DEEPER[QUEUE], "moved"), ("OTHER = 1\n", "rejected")])
def test_a_conflict_without_markers_stays_rejected_unless_its_change_is_made(edits, outcome):
    save({**DEEPER, **CLAMP})
    release({QUEUE: None})
    write_files(Path(refresh("--markers").json["copy"]), {NAMES: OLD[NAMES] + edits})
    assert outcomes(backport("continue", "--json"))[QUEUE] == outcome


def test_continue_waits_while_the_resolution_is_broken():
    save(DEEPER)
    release(CLASH)
    copy = Path(refresh("--markers").json["copy"])
    write_files(copy, {QUEUE: "DEPTH = unknown\n"})
    assert backport("continue").code == 1 and not Path("out").exists()
    assert backport("continue", "--force").code == 0
    assert applied("out/ours.patch")[QUEUE] == "DEPTH = unknown\n"


def test_abort_keeps_the_edits_and_continue_refuses_changed_inputs():
    save(DEEPER)
    release(CLASH)
    copy = Path(refresh("--markers").json["copy"])
    assert "waits" in refresh("--markers").json["error"]["message"]
    write_files(copy, DEEPER)
    write_files(Path("new"), RENAME)
    assert "has changed since" in backport("continue").err
    kept = Path(backport("abort", "--json").json["kept"])
    assert snapshot(kept) == {QUEUE: DEEPER[QUEUE].encode()} and not copy.exists() and not Path("out").exists()


def test_a_resolver_settles_the_files_that_it_can():
    save({**DEEPER, **RENAME})
    release(CLASH, {NAMES: 'PREFIX = "r"\n'})
    before = snapshot(Path("new"))
    program = "import shutil, sys; assert 'queue' in sys.argv[2]; shutil.copy(*sys.argv[1:])"
    done = refresh("--resolver", shlex.join([sys.executable, "-c", program]) + " {upstream} {file}")
    assert outcomes(done) == {QUEUE: "kept", NAMES: "rejected"}
    assert done.json["patches"][0]["files"][1]["needs_review"]
    assert applied("out/ours.patch")[QUEUE] == DEEPER[QUEUE] and snapshot(Path("new")) == before


@pytest.mark.parametrize(("where", "folder"), [(["--in-place"], "sets"), (["--output", "out"], "out")])
def test_a_patch_set_gets_a_new_version(where, folder):
    save(ALL)
    backport("record", "ours.patch", "--name", "ours", "--patches", "sets", "-C", "old")
    Path("sets/ours/1/test_ours.py").write_text("# Our regression.\n")
    first = snapshot(Path("sets/ours/1"))
    release(SHIFT, RENAME, CLASH)
    report = refresh("--patches", "sets", patches=["ours"], where=where).json["patches"][0]
    assert (report["version"], Path(report["rejects"]).name) == ("ours@2", "ours.rej")
    assert snapshot(Path("sets/ours/1")) == first and Path(folder, "ours/2/test_ours.py").is_file()
    assert applied(f"{folder}/ours/2/change.patch") == changed(CLAMPED, POSITIVE, RENAME, CLASH)
    result = backport("status", f"{folder}/ours/2", "-C", "new", "--json").result
    assert (result["status"], result["left_out"], result["partial"]) == ("applies", [QUEUE], True)


def test_upstream_names_causes_and_follows_a_file_through_its_rewrites():
    save({**DEEPER, **RENAME, **POSITIVE})
    upstream = Repo("upstream", OLD)
    upstream.git("tag", "v1")
    clash, rename = upstream.commit(CLASH, "Double the depth"), upstream.commit(RENAME, "Spell it out")
    upstream.commit({POOL: None, "engine/stock.py": TAKE}, "Rename the pool")
    more = "".join(f"\n\ndef step_{n}(pool):\n    pool.run({n})\n    return {n}\n" for n in range(9))
    upstream.commit({"engine/stock.py": TAKE + more}, "Add steps")
    shutil.copytree("upstream", "new", ignore=shutil.ignore_patterns(".git"))
    done = refresh("--from", "upstream", "--base", "v1")
    files = {file["path"]: file for file in done.json["patches"][0]["files"]}
    assert files[QUEUE]["problems"][0]["commits"] == [clash]
    assert files[NAMES]["commits"] == {rename: "Spell it out"}
    assert applied("out/ours.patch")["engine/stock.py"] == POSITIVE[POOL] + more
    assert f"changed by {clash[:12]} Double the depth" in Path("out/ours.patch.rej").read_text()


def test_the_base_can_be_a_release_on_the_index(monkeypatch):
    Path("wheels").mkdir()
    with zipfile.ZipFile("wheels/engine-1.0-py3-none-any.whl", "w") as wheel:
        for path, text in OLD.items():
            wheel.writestr(path, text)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(Path("wheels").absolute()))
    save(CLAMP)
    release(SHIFT)
    assert refresh("--base", "pypi:engine==1.0").code == 0
    assert applied("out/ours.patch") == changed(CLAMPED)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--base", "new"], "does not fit new"),
        (["--in-place"], "either --output DIR or --in-place"),
        (["ours.patch"], "named twice"),
        (["absent.patch"], "neither a patch file"),
    ],
)
def test_bad_input_writes_nothing(arguments, message):
    save(DEEPER)
    release(CLASH)
    done = refresh(*arguments)
    assert done.code == 2 and message in done.json["error"]["message"] and not Path("out").exists()


@pytest.mark.parametrize(
    ("command", "level"),
    [
        ("diff -ruN old work", 1),
        ("cd work && cp -r ../old/engine engine.orig && diff -ruN engine.orig engine", 0),
        (f"cd work && cp ../old/{LIMITS} {LIMITS}.orig && diff -u {LIMITS}.orig {LIMITS}", 0),
    ],
)
def test_plain_diffs_keep_their_strip_level(command, level):
    write_files(Path("work"), changed(CLAMP))
    Path("ours.patch").write_bytes(subprocess.run(command, shell=True, capture_output=True, check=False).stdout)
    release(SHIFT)
    assert refresh().code == 0
    assert applied("out/ours.patch", options=[f"-p{level}"]) == changed(CLAMPED)


def test_odd_names_line_endings_and_modes_are_carried():
    odd = {"engine/größe neu.txt": "one\r\ntwo\r\n", "engine/last.txt": "end"}
    edited = {"engine/größe neu.txt": "one\r\nthree\r\n", "engine/last.txt": "the end"}
    work = commits(odd)
    (work.path / NAMES).chmod(0o755)
    work.commit(edited)
    Path("ours.patch").write_bytes(git_output(work, "diff", "HEAD^"))
    write_files(Path("old"), odd)
    release(odd, SHIFT)
    assert set(outcomes(refresh()).values()) == {"kept"}
    assert applied("out/ours.patch") == changed(SHIFT, edited)
    assert Path("check", NAMES).stat().st_mode & 0o100


def test_a_checkout_is_refreshed_against_its_own_tag_and_stays_clean():
    save(CLAMP)
    new = Repo("new", OLD)
    new.git("tag", "v1")
    new.commit(SHIFT)
    assert refresh("--base", "v1").code == 0
    assert applied("out/ours.patch") == changed(CLAMPED) and not new.git("status", "--porcelain", "--ignored")
