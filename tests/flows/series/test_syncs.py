"""A fix after upstream has moved on: presence through history, `retire`, separate records and reverts."""

import pytest

from backport.flows.config_edits import without_series_entries
from support.cli import backport
from support.git import Repo, write_files

WINDOW, API = "engine/window.py", "engine/api.py"


def window(last):
    return f"def window(count, size):\n    first = 0\n    last = {last}\n    return range(first, last)\n"


FAULTY, FIXED, REWORKED = window("count"), window("min(count, size)"), window("max(0, min(count, size - first))")
CALLER = "def rows(count, size):\n{}    return list(window(count, size))\n"
MOVED = {WINDOW: FAULTY, API: CALLER.format("    count = min(count, size)\n")}
OWN = "\n\ndef own_backend():\n    return 7\n"
START = {WINDOW: FAULTY, API: CALLER.format(""), "engine/names.py": "PREFIX = 'req'\n"}


class Life:
    def __init__(self, folder):
        self.folder = folder
        self.upstream = Repo(folder / "upstream", START)
        self.fork = self.upstream.clone(folder / "fork")
        self.fork.commit({"engine/ours.py": OWN})
        self.fix = self.upstream.commit({WINDOW: FIXED}, "Fix CVE-2099-0001 in the window")

    def run(self, *words, target=None):
        quick = ("--no-verify",) if words[0] == "apply" else ()
        return backport(*words, *quick, "-C", target or self.fork, "--json")

    def of_fix(self, command, *options, target=None):
        return self.run(command, self.fix, "--from", self.upstream, *options, target=target)

    def sync(self):
        self.fork.git("fetch", "-q", "origin")
        self.fork.git("merge", "-q", "--no-edit", "-Xtheirs", "origin/main")


@pytest.fixture
def life(tmp_path):
    return Life(tmp_path)


@pytest.mark.parametrize("later", [{WINDOW: REWORKED}, MOVED], ids=["reworked", "moved"])
@pytest.mark.parametrize("history", ["shared", "none"])
def test_a_fix_that_upstream_changed_since_is_present_until_the_fork_undoes_it(life, later, history):
    rework = life.upstream.commit(later, "Tidy the window")
    life.upstream.commit({"engine/names.py": "PREFIX = 'request'\n"})
    life.sync()
    files = START | later | {"engine/names.py": "PREFIX = 'request'\n"}
    target = life.fork.path if history == "shared" else write_files(life.folder / "wheel", files)
    write_files(target, {path: text + OWN for path, text in later.items()})

    result = life.of_fix("apply", target=target).result
    assert (result["status"], result["reworked_by"]) == ("present", {rework: "Tidy the window"})

    write_files(target, {path: START[path] + OWN for path in later})
    assert life.of_fix("status", target=target).result["status"] == "applies"


def test_a_later_commit_alone_does_not_bring_the_fix(life):
    life.upstream.commit({WINDOW: FIXED + OWN}, "Add a backend")
    life.fork.commit({WINDOW: FAULTY + OWN})
    assert life.of_fix("status").result["status"] == "applies"


def test_lines_that_upstream_dropped_in_passing_stop_the_fix(life):
    dropped = life.upstream.commit({WINDOW: FAULTY, "engine/names.py": "PREFIX = 'r'\n"}, "Shorten names")
    life.sync()
    problem = life.of_fix("apply").result["problems"][0]
    assert (problem["kind"], problem["commits"]) == ("taken-back", [dropped])


def test_a_fix_is_not_taken_back_where_upstream_reordered_the_code_around_it(life):
    def function(name, lines):
        return f"def {name}(rows):\n" + "".join(f"    rows.{name}_step({n})\n" for n in range(lines)) + "\n\n"

    first, middle, last = function("load", 6), function("sort", 12), function("save", 6)
    hook = "def adjust(request):\n    request.skip_special = False\n    request.keep_tokens = True\n\n\n"
    life.upstream.commit({API: first + middle + last})
    life.fix = life.upstream.commit({API: first + middle + hook + last}, "Keep special tokens")
    life.upstream.commit({API: first + middle + last + hook + last}, "Save earlier")
    life.upstream.commit({API: first + middle + last + hook.replace("(request)", "(request, tools)")}, "Pass the tools")
    life.sync()
    assert life.of_fix("status").result["status"] == "present"

    life.fork.commit({API: first + middle + last})
    assert life.of_fix("status").result["status"] != "present"


def test_scan_knows_what_a_squashed_sync_brought(life):
    life.upstream.commit({WINDOW: REWORKED}, "Tidy the window")
    life.fork.commit({WINDOW: REWORKED}, "Sync")
    assert life.run("scan", "--from", life.upstream).result["status"] == "present"


def test_retire_after_a_merge(life):
    life.fork.commit(
        {"backport.yaml": f"upstream: ../upstream\nseries:\n  - {life.fix}  # the window\nfocus: [engine]\n"}
    )
    life.run("apply")
    assert (life.run("retire", life.fix).code, life.run("status").result["retirable"]) == (1, False)
    life.upstream.commit({WINDOW: REWORKED}, "Tidy the window")
    life.sync()
    assert "backport retire" in backport("status", "-C", life.fork).out
    head = life.fork.git("rev-parse", "HEAD")
    assert life.run("retire", "--dry-run").result["record"] is None

    result = life.run("retire").result

    assert result["absorbed_by"] == life.fix
    assert life.fork.git("diff", "--name-only", head).split() == [f".backport/{result['record']}", "backport.yaml"]
    assert life.fork.read("backport.yaml") == "upstream: ../upstream\nseries: []\nfocus: [engine]\n"
    audit = life.run("audit")
    assert (audit.code, audit.result["status"], audit.result["retired_by"]) == (0, "retired", result["record"])
    assert life.run("report", "openvex").json["document"]["statements"][0]["status"] == "fixed"
    assert "retired" in life.run("report", "html").json["document"]
    assert (life.run("status").json["results"], life.run("revert", life.fix).code) == ([], 2)

    life.fork.commit({WINDOW: FAULTY}, "Speed up the window")
    assert (life.run("audit").code, life.run("audit").result["status"]) == (1, "removed")


def test_the_forks_own_branch_does_not_pass_for_upstream(life):
    life.of_fix("apply")
    life.sync()
    life.fork.git("switch", "-qc", "topic")
    life.fork.commit({WINDOW: window("max(count, size)")})
    life.fork.git("switch", "-q", "main")
    life.fork.git("merge", "-q", "--no-ff", "--no-edit", "topic")
    assert life.run("audit").code == 1


def test_an_upgraded_folder_retires_a_fix_and_a_merely_patched_one_does_not(life):
    folder = write_files(life.folder / "wheel", START)
    life.of_fix("apply", target=folder)
    assert life.run("retire", "--from", life.upstream, target=folder).json["results"] == []
    life.upstream.commit({WINDOW: REWORKED})
    write_files(folder, {WINDOW: REWORKED})
    assert life.run("audit", "--from", life.upstream, target=folder).code == 0
    assert life.run("retire", "--from", life.upstream, target=folder).result["absorbed_by"] == life.fix
    assert life.run("audit", target=folder).result["status"] == "retired"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"series: [a, 'b', c]  # three\n", b"series: [a, c]  # three\n"),
        (b"series: b\n", b"series: []\n"),
        (b"\xef\xbb\xbfseries:\r\n- a\r\n- b\r\n# end\r\n", b"\xef\xbb\xbfseries:\r\n- a\r\n# end\r\n"),
    ],
)
def test_the_series_keeps_its_layout(before, after):
    assert without_series_entries(before, {"b"}) == after


def test_separate_records_let_a_rebase_drop_the_fixes(life):
    other = life.upstream.commit({"engine/names.py": "PREFIX = 'request'\n"})
    life.fork.commit({"backport.yaml": "separate_record: true\n"})
    results = life.of_fix("apply", other).json["results"]
    assert life.fork.git("show", "--name-only", "--format=", results[0]["commit"]) == WINDOW
    assert len(life.fork.git("show", "--name-only", "--format=", "HEAD").split()) == 2
    life.upstream.commit({WINDOW: REWORKED})
    life.fork.git("pull", "-q", "--rebase")
    assert len(life.run("retire", "--from", life.upstream).json["results"]) == 2
    assert life.run("audit").code == 0


def test_a_reverted_fix_is_rejected_until_it_is_allowed_or_lands_again(life):
    life.upstream.git("revert", "--no-edit", life.fix)
    revert = life.upstream.git("rev-parse", "HEAD")
    done = life.of_fix("apply")
    assert (done.code, done.result["status"], revert[:10] in done.result["problems"][0]["message"]) == (
        3,
        "rejected",
        True,
    )
    assert life.run("scan", "--from", life.upstream).json["results"][0]["status"] == "rejected"
    assert life.of_fix("apply", "--allow-reverted", "--dry-run").code == 0
    life.upstream.commit({WINDOW: FIXED}, "Clamp the window, second try")
    assert life.of_fix("apply").code == 0


def test_a_carried_revert_of_the_whole_fix_removes_it(life):
    life.of_fix("apply")
    life.run("apply", life.upstream.commit({WINDOW: FAULTY}, "Go back"), "--from", life.upstream)
    assert [fix["status"] for fix in life.run("audit").json["results"]] == ["removed", "present"]


def test_verify_lets_only_a_present_fix_without_a_test_through(life):
    life.of_fix("apply")
    assert [life.run("verify", *options).code for options in ((), ("--allow-untested",))] == [4, 0]
    missing = life.upstream.commit({"engine/names.py": "PREFIX = 'request'\n"})
    assert [life.of_fix("verify", missing, *options).code for options in ((), ("--allow-untested",))] == [1, 1]


def test_a_check_that_a_refactor_dropped_is_not_found_in_other_lines(life):
    checked = START[API].replace("    return", "    if size < 0:\n        raise ValueError(size)\n    return")
    life.fix = life.upstream.commit({API: checked}, "Refuse a negative size")
    life.upstream.commit({API: START[API], "engine/names.py": "PREFIX = 'r'\nLIMIT = 3\n"}, "Refactor")
    life.upstream.commit({API: START[API] + "\n\ndef pad(size):\n    raise ValueError(size)\n"}, "Add padding")
    life.sync()
    assert life.of_fix("status").result["status"] == "conflict"


@pytest.mark.parametrize("kept", [False, True])
def test_a_file_that_upstream_deleted_counts_only_if_the_fork_has_it_nowhere(life, kept):
    life.upstream.commit({WINDOW: None}, "Drop windows")
    life.sync()
    life.fork.commit({"vendor/sliding.py": FAULTY} if kept else {})
    assert (life.of_fix("status").result["status"] == "present") == (not kept)


def test_a_cherry_pick_is_no_sync(life):
    life.of_fix("apply")
    life.upstream.commit({API: START[API] + OWN, "engine/names.py": "PREFIX = 'r'\n"}, "Work that the fork lacks")
    life.upstream.commit({"engine/new.py": "NEW = 1\n"}, "Add a module")
    life.fork.commit({"engine/new.py": "NEW = 1\n"}, "Add a module")
    assert life.run("retire", "--from", life.upstream).json["results"] == []


def test_a_partial_fix_is_retired_only_once_all_of_it_is_there(life):
    life.fix = life.upstream.commit({API: START[API].replace("list", "tuple"), "engine/names.py": "PREFIX = 'r'\n"})
    life.of_fix("apply", "--exclude", API)
    life.sync()
    life.fork.commit({API: START[API]})
    assert life.run("retire").json["results"] == []
    life.fork.git("revert", "--no-edit", "HEAD")
    assert life.run("retire").result["absorbed_by"] == life.fix


def test_a_revert_stands_over_a_conflict_and_over_a_second_try(life):
    for _ in range(3):
        life.upstream.git("revert", "--no-edit", "HEAD")
    life.fork.commit({WINDOW: window("count + 0")})
    assert (life.of_fix("apply", "--markers").code, life.fork.git("status", "--porcelain")) == (3, "")
