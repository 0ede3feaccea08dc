"""What an audit says of the code."""

import pytest

from support.cli import backport
from support.git import Repo, write_files
from support.records import FAULTY, FIXED, FORK, GUARDED, POOL, ROUND_UP, apply, library, make_key, patch_file

UNRELATED = {
    "another function": lambda text: text.replace('pages"', 'free pages"'),
    "lines above": lambda text: text.replace("PAGE = 16\n", "import math\n\nPAGE = 32\n"),
    "the line before": lambda text: text.replace("ValueError(length)", 'ValueError(f"negative: {length}")'),
    "a line next to it": lambda text: text.replace("    return (length", "    assert PAGE\n    return (length"),
    "a comment on it": lambda text: text.replace("1) // PAGE", "1) // PAGE  # rounds up"),
    "formatting": lambda text: text.replace("(length + PAGE - 1)", "(\n        length + PAGE - 1\n    )"),
    "line endings": lambda text: text.replace("\n", "\r\n"),
}


def carry(tmp_path, source):
    """A fork with the fix, and an auditor who has nothing but the fork."""
    repo = Repo(tmp_path / "fork", FORK)
    if source == "patch set":
        apply(repo, "round-up", "--patches", library(tmp_path / "patches"))
    elif source == "patch file":
        apply(repo, patch_file(tmp_path / "fix.patch", {POOL: FAULTY}, {POOL: FIXED}))
    else:
        upstream = Repo(tmp_path / "upstream", FORK)
        apply(repo, upstream.commit({POOL: FIXED}, "Count pages"), "--from", upstream)
    return repo


def audit(fork, *options):
    outcome = backport("audit", "-C", fork, "--json", *options)
    return outcome.code, [fix["status"] for fix in outcome.json["results"]], outcome.json


@pytest.mark.parametrize("source", ["patch set", "patch file", "commit"])
def test_a_sync_that_removes_the_fix_is_told_from_an_unrelated_edit(tmp_path, source):
    repo = carry(tmp_path, source)

    for name, edit in UNRELATED.items():
        assert edit(FIXED) != FIXED
        write_files(repo.path, {POOL: edit(FIXED)})
        code, statuses, answer = audit(repo)
        assert (code, statuses, answer["results"][0]["edited"]) == (0, ["present"], [POOL]), name

        write_files(repo.path, {POOL: edit(FAULTY)})
        code, statuses, answer = audit(repo)
        assert (code, statuses, answer["findings"][0]["kind"]) == (1, ["removed"], "removed-fix"), name


@pytest.mark.parametrize(
    "text",
    [
        FIXED.replace("PAGE - 1", "PAGE - 2"),
        FIXED.replace("    return (length", "    return 0\n    # return (length"),
        FAULTY + "\n\n" + FIXED[FIXED.index("def pages") : FIXED.index("def describe")].replace("pages_needed", "twin"),
        None,
    ],
    ids=["its line changed", "commented out", "only in a twin", "file deleted"],
)
def test_a_fix_whose_own_lines_were_touched_is_a_finding(tmp_path, text):
    repo = carry(tmp_path, "patch file")
    write_files(repo.path, {POOL: text})

    code, statuses, _ = audit(repo)

    assert code == 1 and statuses in (["unclear"], ["removed"])


def test_half_a_fix_is_a_removed_fix(tmp_path):
    both = GUARDED.replace("length // PAGE", "(length + PAGE - 1) // PAGE")
    folder = write_files(tmp_path / "site", FORK)
    apply(folder, patch_file(tmp_path / "both.patch", {POOL: FAULTY}, {POOL: both}))
    write_files(folder, {POOL: FIXED})

    assert audit(folder)[:2] == (1, ["removed"])


def test_a_file_that_the_fix_added_may_grow_and_not_shrink(tmp_path):
    folder, added = write_files(tmp_path / "site", FORK), "LOW = 0\nHIGH = 9\n"
    apply(folder, patch_file(tmp_path / "new.patch", {}, {"shelf/bounds.py": added}))

    write_files(folder, {"shelf/bounds.py": "import os\n" + added + "MID = 4\n"})
    assert audit(folder)[:2] == (0, ["present"])
    write_files(folder, {"shelf/bounds.py": "LOW = 0\n"})
    assert audit(folder)[0] == 1


def test_the_patch_set_finds_its_fix_in_other_words(tmp_path):
    repo = carry(tmp_path, "patch set")
    repo.commit({POOL: FAULTY.replace("length // PAGE", "-(-length // PAGE)")}, "Sync")

    assert audit(repo, "--patches", tmp_path / "patches")[:2] == (0, ["present"])
    code, _, answer = audit(repo)
    assert code == 1 and "patch set is not here" in answer["notes"][0]


def test_a_newer_version_planted_in_the_fork_does_not_vouch_for_it(tmp_path):
    repo, (private, public) = Repo(tmp_path / "fork", FORK), make_key(tmp_path)
    library(repo.path / ".backport/patches")
    apply(repo, "round-up", "--sign", private)
    planted = ROUND_UP.replace("version: 1", "version: 2").replace("-(-$_ // PAGE)", "length // PAGE")
    repo.commit({POOL: FAULTY, ".backport/patches/round-up/2/patch.yaml": planted}, "Sync")

    assert audit(repo, "--key", public)[:2] == (1, ["removed"])


def test_a_later_recorded_fix_may_rewrite_an_earlier_ones_lines(tmp_path):
    repo, later = carry(tmp_path, "patch file"), FIXED.replace("(length + PAGE - 1) // PAGE", "ceiling(length, 16)")
    later = later.replace("def describe", "def ceiling(a, b):\n    return -(-a // b)\n\n\ndef describe")
    apply(repo, patch_file(tmp_path / "later.patch", {POOL: FIXED}, {POOL: later}))

    code, statuses, answer = audit(repo)
    assert (code, statuses) == (0, ["present", "present"])
    assert "later.patch" in answer["results"][0]["reason"]
    repo.commit({POOL: FAULTY}, "Sync")
    assert audit(repo)[1][0] == "removed"


def test_an_upgrade_answers_for_the_older_versions_lines_too(tmp_path):
    repo = carry(tmp_path, "patch set")
    second = ROUND_UP.replace("version: 1", "version: 2") + (
        "  - name: refuse a page twice\n"
        "    alternatives:\n"
        "      - {files: [shelf/pool.py], in: release, match: pool.append(page), before: assert page not in pool,\n"
        "         present: [assert page not in pool]}\n"
    )
    apply(repo, "round-up", "--patches", write_files(tmp_path / "patches", {"round-up/2/patch.yaml": second}))
    upgraded = repo.read(POOL)

    write_files(repo.path, {POOL: UNRELATED["another function"](upgraded)})
    code, _, answer = audit(repo)
    assert (code, [fix["fix"] for fix in answer["results"]]) == (0, ["round-up@2"])
    write_files(repo.path, {POOL: upgraded.replace("(length + PAGE - 1) // PAGE", "length // PAGE")})
    assert audit(repo)[:2] == (1, ["removed"])


@pytest.mark.parametrize("remedy", ["apply", "revert"])
def test_a_finding_is_cleared_by_either_remedy_that_it_names(tmp_path, remedy):
    repo = carry(tmp_path, "patch set")
    repo.commit({POOL: FAULTY}, "Sync")

    assert backport(remedy, "round-up", "-C", repo, "--patches", tmp_path / "patches").code == 0
    assert audit(repo)[:2] == (0, ["present"] if remedy == "apply" else [])


def test_no_code_of_the_fork_or_the_patch_set_runs(tmp_path):
    repo = carry(tmp_path, "patch set")
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    checks = f"checks: [{{name: trap, run: touch {tmp_path / 'ran'}}}]\npatches: [../patches]\n"
    repo.commit({POOL: trap + FIXED, "shelf/__init__.py": trap, "conftest.py": trap, "backport.yaml": checks})

    assert audit(repo)[:2] == (0, ["present"])
    assert backport("report", "pr", "-C", repo).code == 0
    assert not (tmp_path / "ran").exists()
