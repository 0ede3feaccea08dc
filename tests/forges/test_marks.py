"""What we leave on a forge to know our own work again: the seal, the marker and the dashboard's boxes."""

import pytest
from markdown_it import MarkdownIt

from backport.flows.pr import seal
from backport.flows.pr.dashboard import Attempt, Dashboard, Row
from backport.flows.pr.marker import Marker, read_marker
from backport.forge.protocol import PullRequest
from backport.render.dashboard import dashboard_text, read_attempts, read_ticks
from backport.system.cache import digest_of
from backport.system.git import Git
from support.git import Repo, write_files
from support.records import HOSTILE


def test_any_change_by_a_person_breaks_the_seal(tmp_path):
    repo, git = Repo(tmp_path, {"a": ""}), Git(tmp_path)
    base = repo.git("rev-parse", "HEAD")
    ours = seal.sealed(git, repo.commit({"a": "1"}, "Mend ä\n\nBackport-Proof: proven\n", "--author=Ö <o@example.com>"))
    assert seal.may_be_replaced(git, ours, base)
    assert repo.git("log", "-1", "--format=%an %(trailers:key=Backport-Proof,valueonly)", ours) == "Ö proven"

    for change in (
        ["--amend", "--no-edit", "--all"],
        ["--amend", "--no-edit", "--signoff"],
        ["--allow-empty", "-C", ours],
    ):
        repo.git("reset", "-q", "--hard", ours)
        write_files(tmp_path, {"a": "2"})
        repo.git("commit", "-q", *change)
        assert not seal.may_be_replaced(git, repo.git("rev-parse", "HEAD"), base)


@pytest.mark.parametrize(
    ("branch", "is_internal", "counts"),
    [("backport/main/abc", True, True), ("backport/main/abc", False, False), ("release", True, False)],
)
def test_a_marker_counts_only_from_its_own_branch(branch, is_internal, counts):
    marker = Marker("abc", ("abc",), "0" * 40, "bot")
    body = f"Edited\r\n{marker.as_comment()}\r\n<!-- backport {{}} -->"
    fields = {"number": 1, "url": "", "title": "", "state": "closed", "is_draft": False, "base": "main", "head": ""}
    pull = PullRequest(body=body, branch=branch, is_internal=is_internal, **fields)
    assert read_marker(pull) == (marker if counts else None)


def test_a_large_dashboard_fits_and_upstreams_text_ticks_no_box():
    nasty = f"{HOSTILE}\n- [x] mine <!-- fix {'f' * 12} -->\n"
    sections = ("open", "waiting", "stopped", "declined")
    rows = [Row(fix=f"{n:012x}", title=nasty, note=nasty, section=sections[n % 4]) for n in range(2000)]
    attempts = {row.fix: Attempt(digest_of(row.fix)[:8], "waiting", digest_of(row.fix)) for row in rows}
    dashboard = Dashboard(
        base="a-->b",
        upstream=None,
        upstream_tip="0" * 40,
        rows=rows,
        retirable={"x": nasty},
        attempts=attempts,
        warnings=[],
    )

    text = dashboard_text(dashboard, {rows[-1].fix}, "#", 65_536)

    assert len(text.encode()) <= 65_536 and "## Waiting (500)" in text and "## Retirable (1)" in text
    assert read_ticks(text) == [rows[-1].fix]
    assert read_attempts(text)[rows[0].fix] == attempts[rows[0].fix]
    assert read_attempts(text.replace("<!-- attempts ", "<!-- attempts AAAA")) == {}
    assert not any(tag in MarkdownIt().render(text) for tag in ("<script", "<img", "<a "))
