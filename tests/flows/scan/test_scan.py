import pytest

from backport.flows.scan.triage import Triage
from support.cli import backport
from support.git import snapshot, write_files
from support.shop import BUGGY, FIXED, PRICES, REWRITTEN

COUNTED = FIXED.replace("len(items)", "len(set(items))")


@pytest.fixture
def commits(shop, monkeypatch):
    shop.upstream.commit({"README.md": "Shop prefix\n"}, "Add a prefix to fixtures")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2040-02-01T00:00:01Z")
    return [
        shop.fix,
        shop.upstream.commit({PRICES: COUNTED}, "FIX the count | <b>twice</b> \x1b[31m"),
        shop.upstream.commit({"README.md": "Shop\n"}, 'Revert "Add a prefix"'),
    ]


def scan(shop, *options):
    done = backport("scan", *shop.where, "-j", "1", "--json", *options)
    assert done.code == 0, done.err
    return {entry["upstream"]: entry for entry in done.json["results"]}


def test_every_fix_is_triaged_oldest_first(shop, commits):
    before = snapshot(shop.fork.path)
    entries = scan(shop)
    assert list(entries) == commits
    first = entries[shop.fix]
    assert (first["status"], first["method"], first["has_test"]) == ("applies", "exact", True)
    assert first["files"] == [PRICES, "tests/test_prices.py"]
    assert not entries[commits[1]]["has_test"]
    assert snapshot(shop.fork.path) == before


def test_several_workers_give_the_same(shop, commits):
    assert scan(shop, "-j", "2", "--no-cache") == scan(shop, "--no-cache")


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        (("--subject", "[bugfix]"), [0]),
        (("--path", "shop"), [0, 1]),
        (("--exclude", "*.py"), [2]),
        (("--since", "2040-02-01"), [1, 2]),
        (("--since", "HEAD~"), [2]),
        (("--to", "HEAD~"), [0, 1]),
    ],
)
def test_filters(shop, commits, options, kept):
    assert list(scan(shop, *options)) == [commits[index] for index in kept]


@pytest.mark.parametrize("since", ["yesterday-ish", "2040-13-01", "--all"])
def test_a_start_that_is_neither_date_nor_commit_is_refused(shop, since):
    assert backport("scan", *shop.where, f"--since={since}").code == 2


def test_the_fork_point_is_found_without_shared_history(shop, commits):
    folder = shop.plain_folder(**{PRICES: FIXED, "notes.txt": "Ours\n"})
    found = backport("scan", "--from", shop.upstream, "-C", folder, "--json").json
    assert (found["fork_point"], [entry["upstream"] for entry in found["results"]]) == (shop.fix, commits[1:])
    stranger = write_files(folder.parent / "stranger", {"other.py": "x = 1\n"})
    assert "--since" in backport("scan", "--from", shop.upstream, "-C", stranger).err
    assert backport("scan", "--from", shop.upstream, "-C", stranger, "--since", "2040-01-01").code == 0


def test_a_fork_that_is_up_to_date_has_nothing_to_triage(shop):
    shop.fork.git("pull", "-q")
    assert scan(shop) == {}
    assert "0 upstream fixes" in backport("scan", *shop.where).out


def test_a_path_chooses_commits_and_include_chooses_their_files(shop):
    assert scan(shop, "--path", "shop")[shop.fix]["files"] == [PRICES, "tests/test_prices.py"]
    assert scan(shop, "--include", "shop")[shop.fix]["files"] == [PRICES]


def test_only_the_functions_that_the_fork_changed_are_flagged(shop, commits):
    shop.fork.commit({PRICES: REWRITTEN})
    entries = scan(shop)
    assert (entries[shop.fix]["status"], entries[shop.fix]["fork_changed"]) == ("conflict", [f"{PRICES}:total"])
    assert entries[commits[1]]["fork_changed"] == []


def test_prerequisites_and_follow_ups(shop, commits):
    repair = shop.upstream.commit({PRICES: COUNTED.replace("set(items)", "frozenset(items)")}, "Fix it again")
    entries = scan(shop)
    assert entries[repair]["prerequisites"] == [commits[1]]
    assert [later["commit"] for later in entries[commits[1]]["follow_ups"]] == [repair]


def test_a_missing_name_is_traced_to_its_commit(shop):
    helper = shop.upstream.commit({"shop/__init__.py": "def rounded(amount):\n    return amount\n"}, "Add rounding")
    fix = shop.upstream.commit({PRICES: f"from shop import rounded\n{FIXED}"}, "Fix the cents")
    assert (scan(shop)[fix]["status"], scan(shop)[fix]["prerequisites"]) == ("broken", [helper])


def test_answers_are_reused_while_what_they_read_stays_the_same(shop, commits, monkeypatch):
    first, planned, plan = scan(shop), [], Triage._plan
    monkeypatch.setattr(Triage, "_plan", lambda self, *given: planned.append(given[0].id) or plan(self, *given))
    assert (scan(shop), planned) == (first, [])

    write_files(shop.fork.path, {PRICES: BUGGY.replace("len(items)", "len(set(items))")})
    assert scan(shop)[commits[1]]["status"] == "present"
    assert planned == commits[:2]

    undo = shop.upstream.commit({PRICES: COUNTED.replace("in items:", "in items[1:]:")}, "Go back")
    assert scan(shop)[shop.fix]["follow_ups"][0]["commit"] == undo
    assert planned == [*commits[:2], shop.fix], "a revert can change the status, so that fix alone is planned again"


def test_subjects_stay_text(shop, commits):
    table = backport("scan", *shop.where).out
    assert "\x1b" not in table
    assert commits[1][:12] in table
    assert r"\| \<b\>twice" in backport("scan", *shop.where, "--format", "markdown").out


def test_a_declined_commit_is_remembered(shop, commits):
    assert backport("decline", shop.fix[:8], "--because", "we count: differently", *shop.where).code == 0
    assert scan(shop)[shop.fix]["declined"] == "we count: differently"
    assert shop.fix[:12] not in backport("scan", *shop.where).out
    assert "we count: differently" in backport("scan", *shop.where, "--all").out
    assert backport("decline", shop.fix, "--because", "again", *shop.where).code == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "# Ours\r\nformat: 1  # always",
        "# Ours\ndeclined:\nseries: []\n",
        "# Ours\ndeclined: []\n",
        "# Ours\ndeclined: [{commit: 1234567, because: é}]\n",
        "declined:  # Ours\n- commit: 1234567\n  because: old\n",
        "declined:\n    # Ours\n    - {commit: 1234567, because: old}\nseries: []\n",
    ],
)
def test_declining_keeps_the_file_as_it_was_typed(shop, text, encoding):
    write_files(shop.fork.path, {"backport.yaml": text.encode(encoding)})
    assert backport("decline", shop.fix, "--because", 'too "big"', *shop.where).code == 0
    after = (shop.fork.path / "backport.yaml").read_bytes().decode(encoding)
    remaining = iter(after)
    assert all(character in remaining for character in text)
    assert scan(shop)[shop.fix]["declined"] == 'too "big"'
