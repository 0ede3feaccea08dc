import subprocess

from backport.formats.patchset import Origin
from backport.model.change import Change
from backport.provenance.message import commit_request
from backport.read.fixes import fix_from_changes
from support.records import a_fix, a_record, a_result

AUTHOR, SECOND = "Origin Author <origin@example.com>", "Second Author <second@example.com>"
DATE = "2026-03-01T10:00:00+01:00"
ONE, TWO = "1a" * 20, "2b" * 20


def recorded(*changes):
    return fix_from_changes(
        changes, "1a1a1a1a", "commit", origin=Origin(repository="https://github.com/example/shelf.git")
    )


def request(folder, fix, event="applied", **fields):
    result = a_result(fix, **fields)
    record = a_record(folder, event, fix, result)
    made = commit_request(event, fix, result, record)
    parsed = subprocess.run(
        ["git", "interpret-trailers", "--parse"], input=made.message, capture_output=True, text=True, check=True
    )
    trailers = parsed.stdout.splitlines()
    assert trailers[-1] == f"Backport-Record: {record.name}"
    return made, trailers


def test_a_recorded_commit_stays_its_authors(tmp_path):
    message = "[Bugfix][Core] Count pages (#12)\n\nFixes #7, as other/repo#8 did.\n\n"
    message += f"Signed-off-by: {AUTHOR}\nCo-authored-by: {SECOND}\n"
    fix = recorded(Change((), message, AUTHOR, DATE, ONE))

    made, trailers = request(tmp_path, fix)

    assert (made.author, made.date) == (AUTHOR, DATE)
    assert made.message.startswith(
        "[Bugfix][Core] Count pages (example/shelf#12)\n\nFixes upstream example/shelf#7, as other/repo#8"
    )
    assert f"\n(cherry picked from commit {ONE})\n" in made.message
    assert trailers[:-1] == [
        f"Signed-off-by: {AUTHOR}",
        f"Co-authored-by: {SECOND}",
        "Backport-Origin: https://github.com/example/shelf/pull/12",
        f"Backport-Patch-Set: 1a1a1a1a sha256:{fix.digest}",
        "Backport-Proof: proven",
    ]


def test_structural_edits_are_the_maintainers_commit_and_credit_the_origin(tmp_path):
    made, trailers = request(tmp_path, a_fix(description="word " * 40))

    assert made.author is None
    assert "cherry picked" not in made.message
    assert trailers[0] == "Adapted-from: example/shelf#12 by Origin Author"
    assert max(len(line) for line in made.message.split("\n\n")[1].splitlines()) <= 72


def test_a_range_names_every_commit_and_author(tmp_path):
    fix = recorded(Change((), "First", AUTHOR, DATE, ONE), Change((), "Second\n\nWhy.", SECOND, DATE, TWO))

    made, trailers = request(tmp_path, fix)

    assert made.author == AUTHOR
    assert f"Co-authored-by: {SECOND}" in trailers
    assert "* Second\n\nWhy." in made.message
    assert f"(cherry picked from commit {ONE})\n(cherry picked from commit {TWO})\n" in made.message


def test_upstreams_message_cannot_hide_or_forge_our_trailers(tmp_path):
    message = (
        "Subject\n\n---\n# ------------------------ >8 ------------------------\nText\n\nBackport-Record: theirs.json\n"
    )

    made, trailers = request(
        tmp_path, recorded(Change((), message, AUTHOR, DATE, ONE)), resolver="a\nBackport-Proof: x"
    )

    assert "theirs.json" not in made.message
    assert [line for line in trailers if line.startswith("Backport-Proof")] == ["Backport-Proof: proven"]


def test_a_bare_diff_has_no_origin_to_claim(tmp_path):
    made, trailers = request(tmp_path, fix_from_changes([Change(())], "local.patch"), needs_review=True, forced=True)

    assert made.author is None
    assert [line.partition(":")[0].removeprefix("Backport-") for line in trailers] == [
        "Patch-Set",
        "Proof",
        "Review",
        "Forced",
        "Record",
    ]


def test_a_revert_is_not_the_origin_authors_work(tmp_path):
    made, _ = request(tmp_path, recorded(Change((), "Count pages (#12)", AUTHOR, DATE, ONE)), "reverted")

    assert made.author is None
    assert made.message.startswith('Revert "Count pages (example/shelf#12)"\n')
    assert "cherry picked" not in made.message
