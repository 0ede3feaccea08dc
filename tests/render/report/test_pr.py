import pytest
from markdown_it import MarkdownIt

from backport.flows.report.entries import Entry
from backport.formats.patchset import Origin
from backport.render.report.pr import LONGEST_BODY
from backport.render.report.pr import describe as describe_entries
from backport.result import CheckResult, FaultyCopy, FileDigests, HunkResult, Observation, OwnTest, Proof
from support.cli import backport
from support.git import Repo, snapshot, write_files
from support.records import (
    FAULTY,
    FIXED,
    FORK,
    GUARDED,
    HOSTILE,
    POOL,
    a_fix,
    a_proof,
    a_record,
    a_result,
    apply,
    library,
    patch_file,
    save,
    sha256,
)


@pytest.fixture
def fork(tmp_path):
    return write_files(tmp_path / "fork", {POOL: FIXED})


def describe(fork, *arguments):
    outcome = backport("report", "pr", "-C", fork, *arguments)
    assert outcome.code == 0, outcome.err
    return outcome.out


def test_a_proven_fix(fork):
    checks = [CheckResult(name="lint", command=["ruff", "check", "a b.py"], exit_code=0)]
    result = a_result(a_fix(), evidence=a_proof(not_tested=["a real model"]), checks=checks)
    record = save(fork, a_record(fork, result=result, command=["backport", "apply", "round-up"]))
    before = snapshot(fork)

    text = describe(fork)

    assert [line for line in text.splitlines() if line.startswith("#")] == [
        "## Purpose",
        "## Test Plan",
        "## Test Result",
    ]
    for expected in (
        "**Origin:** example/shelf#12, commit `a1a1a1a1a1a1`, by Origin Author.",
        "- `test_pages` fails with `assert 1 == 2`",
        "| `shelf/pool.py` | `pages_needed` | 1 | adapted | round up |",
        "```sh\nbackport apply round-up\n```",
        "`ruff check 'a b.py'`",
        "| Passed | 1 | 2 |\n| Failed | 1 | 0 |\n| Skipped | 1 | 1 |",
        f"| `shelf/pool.py` | `{sha256(FAULTY)}` | `{sha256(FIXED)}` |",
        "**What was not tested**\n\n- a real model",
        "- 1 test skipped: no GPU",
        "- compute-sanitizer did not run.",
        "there is no parity run",
        f"unsigned record `{record.name}`",
    ):
        assert expected in text
    assert snapshot(fork) == before


def test_an_unproven_resolution_claims_nothing(fork):
    proof = Proof(verdict="unverified", reason="it came without a test")
    result = a_result(a_fix(), evidence=proof, method="resolved", needs_review=True, forced=True, resolver="mergiraf")
    save(fork, a_record(fork, result=result))

    text = describe(fork)

    for expected in ("> Needs review", "> Forced", "resolved by `mergiraf`", "**unverified**", "came without a test"):
        assert expected in text
    assert not any(claim in text for claim in ("Passed", "proven", "ran on", "regression failed"))


def test_limits_follow_what_ran(fork):
    proof = a_proof(device="NVIDIA H100")
    proof.red.sanitizer, proof.green.sanitizer = ["Invalid read of size 8"], []
    save(fork, a_record(fork, result=a_result(a_fix(), evidence=proof)))

    text = describe(fork)

    assert "| Sanitizer findings | 1 | 0 |" in text and "Invalid read of size 8" in text
    assert "sanitizer did not run" not in text and "on the CPU" not in text


def test_a_fix_that_was_there_already_or_is_gone_now(fork):
    result = a_result(a_fix(), status="present", evidence=a_proof(verdict="passes", red=None), files=[])
    save(fork, a_record(fork, "verified", result=result))
    assert "Already in the fork: yes" in describe(fork) and "no negative control" in describe(fork)

    save(fork, a_record(fork))
    write_files(fork, {POOL: FAULTY})
    assert "The audit does not find this fix in the code now" in describe(fork)


def test_foreign_text_stays_text(fork):
    nasty = f"{HOSTILE}\n\n# Heading\n</details>\n```"
    fix = a_fix(title=nasty, description=nasty, origin=Origin(author=nasty, url="javascript:alert(1)"))
    result = a_result(
        fix,
        evidence=a_proof(nasty, not_tested=[nasty], reason=nasty, device=nasty),
        hunks=[HunkResult(path=nasty, method="resolved", rule=nasty, definition=nasty)],
        files=[FileDigests(path=nasty, before=None, after=None)],
        checks=[CheckResult(name=nasty, command=[nasty], exit_code=1)],
        resolver=nasty,
    )
    save(fork, a_record(fork, fix=fix, result=result, command=[nasty]))

    text = describe(fork)
    page = MarkdownIt("commonmark").enable("table").render(text)

    assert "&lt;script&gt;" in page
    assert not any(tag in page for tag in ("<script", "<img", "<a ", "<h1", "\x1b", "\u202e"))
    assert page.count("<details>") == page.count("</details>")


def test_choosing_fixes(tmp_path):
    repo = Repo(tmp_path / "fork", FORK)
    base = apply(repo, "round-up", "--patches", library(tmp_path / "patches"))["commit"]
    apply(repo, patch_file(tmp_path / "guard.patch", {POOL: FAULTY}, {POOL: GUARDED}))

    def named(*arguments):
        return [name for name in ("round-up@1", "guard.patch") if f"Carries `{name}`" in describe(repo, *arguments)]

    assert named() == ["round-up@1", "guard.patch"]
    assert named("round-up") == ["round-up@1"]
    assert named("--since", base) == ["guard.patch"]
    assert str(tmp_path) not in describe(repo)
    assert backport("report", "pr", "-C", repo, "-o", tmp_path / "body.md").out == ""
    assert (tmp_path / "body.md").read_text() == backport("report", "pr", "-C", repo, "--json").json["document"]
    for arguments in (["absent"], ["--since", "HEAD"], ["--since", "nowhere"], ["--product", "pkg:pypi/a"]):
        assert backport("report", "pr", "-C", repo, *arguments).code == 2


def test_a_long_series_still_fits_in_a_pull_request(fork):
    for number in range(250):
        save(fork, a_record(fork, fix=a_fix(f"fix-{number}"), previous=[]))

    text = describe(fork)

    assert len(text.encode()) <= LONGEST_BODY
    assert text.startswith("| Fix |") and text.count("| proven |") == 250 and "Shortened to fit" in text


def entry_of(record):
    return Entry(record, (record,), None)


def a_batch(fork):
    copy = FaultyCopy(path="shelf/copy.py", definition="pages", line=1, copy_of="pages_needed")
    troubles = {3: {"left_out": ["shelf/other.py"]}, 7: {"faulty_copies": [copy]}}
    fixes = [a_fix(f"fix-{number}", title=f"Mend page {number} (#12)") for number in range(40)]
    return [
        entry_of(a_record(fork, fix=fix, result=a_result(fix, **troubles.get(n, {})))) for n, fix in enumerate(fixes)
    ]


def test_a_batch_leads_with_one_table_under_the_titles(fork):
    text = describe_entries(a_batch(fork))

    rows = text.partition("\n\n")[0].splitlines()
    assert len(rows) == 42
    assert rows[5] == (
        "| Mend page 3 | example/shelf#12 | adapted | proven | 1 passed, 1 failed, 1 skipped | 2 passed, 1 skipped "
        "| **partial** |"
    )
    assert [line for line in text.splitlines() if line.startswith("#")] == [f"### Mend page {n}" for n in range(40)]


@pytest.mark.parametrize(
    ("longest", "kept"),
    [(10_000, ["to shelf/other.py were left out", "still has the lines"]), (2000, ["**partial**", "of 40 fixes"])],
)
def test_warnings_outlast_details_when_it_must_be_shorter(fork, longest, kept):
    text = describe_entries(a_batch(fork), longest)

    assert len(text.encode()) <= longest and all(words in text for words in kept)


def test_a_resolved_conflict_says_why(fork):
    hunks = [HunkResult(path=POOL, method="resolved", rule="renamed"), HunkResult(path=POOL, method="exact", rule="x")]
    text = describe_entries([entry_of(a_record(fork, result=a_result(a_fix(), method="resolved", hunks=hunks)))])

    assert "| 1 | resolved | the fork calls this by another name |" in text and "| exact |" not in text


def test_a_test_that_is_not_upstreams_and_an_environment_that_differs_are_named(fork):
    proof = a_proof(
        own_test=OwnTest(tests=["test_a.py"], sources={}, writer="write-test"),
        environment_notes=["torch 2.11 is asked for"],
        observations=[Observation(kind="imports", holds=True, message="the changed modules import")],
    )
    text = describe_entries([entry_of(a_record(fork, result=a_result(a_fix(), evidence=proof)))])

    assert all(words in text for words in ("written by `write-test`", "torch 2.11", "no proof:\n\n- the changed"))
