import click
import pytest

from backport.flows.scan.entry import Entry, Scanned
from backport.flows.scan.rank import ranked
from backport.render.scan import View, terminal
from backport.result import AdapterChoice, FollowUp


def entry(name, title="Fix a typo", **fields):
    return Entry(**{"fix": name, "upstream": name, "title": title, "status": "applies", "files": ["a/b.py"], **fields})


def rank(*entries, message=""):
    return ranked(entries, {one.upstream: message for one in entries}, ["a/attention"])


@pytest.mark.parametrize(
    ("title", "reasons"),
    [
        ("[Security] Refuse a path traversal", ["security"]),
        ("Fix KeyError on an empty batch", ["crash"]),
        ("Fix a hang and NaNs with two workers", ["crash", "wrong results"]),
        ("Fix incorrect sampled tokens", ["wrong results"]),
        ("Fix the error text of a changed source trace", []),
        ("Fix the room for nano models", []),
    ],
)
def test_how_grave_a_subject_is(title, reasons):
    assert rank(entry("a", title))[0].ranked_for == reasons


def test_a_crash_in_a_test_is_not_grave_and_an_advisory_in_the_body_is():
    assert rank(entry("a", "Fix a crash", files=["tests/test_b.py"], has_test=True))[0].ranked_for == []
    assert rank(entry("a"), message="Fix it\n\nSee CVE-2099-0001.")[0].ranked_for == ["security"]


def test_gravity_goes_before_the_forks_code_and_that_before_tests():
    entries = rank(
        entry("present", "Fix a security hole", status="present"),
        entry("plain"),
        entry("tested", has_test=True),
        entry("changed", fork_changed=["a/b.py"]),
        entry("focus", files=["a/attention/c.py"], has_test=True),
        entry("crash", "Fix a crash"),
        entry("security", "Fix a security hole"),
    )
    assert [one.rank for one in entries] == [7, 6, 5, 4, 3, 2, 1]


@pytest.mark.parametrize(
    ("view", "listed"),
    [
        (View(), ["before base", "1 grave", "after repair", "3 plain"]),
        (View(top=1), ["before base", "1 grave", "after repair"]),
        (View(statuses=["reverted"]), ["5 undone"]),
    ],
)
def test_the_table_groups_filters_and_fits(monkeypatch, view, listed):
    monkeypatch.setenv("COLUMNS", "70")
    repair = FollowUp(commit="repair", subject="Fix it again " * 20, kind="repairs", reason="")
    entries = rank(
        entry("base"),
        entry("plain"),
        entry("grave", "Fix a crash " * 20, status="needs-prerequisite", prerequisites=["base"], follow_ups=[repair]),
        entry("undone", "Fix a crash", status="rejected", reverted=True),
        entry("repair"),
    )
    scanned = Scanned(entries, AdapterChoice(name="none", reason=""), None, "", "f" * 40, [])

    text = click.unstyle(terminal(scanned, view))

    rows = text.partition("\n\n")[0].splitlines()[1:]
    assert [" ".join(row.split()[:2]) for row in rows if not row.startswith(" ")] == listed
    assert max(map(len, text.splitlines())) <= 70 and ("ranked for: crash" in text) == ("1 grave" in listed)
