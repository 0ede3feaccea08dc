"""The clients of GitHub and GitLab against mocks: paging, refusals, rate limits and lost answers."""

import time

import pytest

from backport.errors import EnvironmentFault
from backport.flows.pr.dashboard import dashboard_marker, find_dashboards, save_dashboard
from backport.forge.connect import connect
from backport.forge.locate import Location, parse_server
from backport.forge.protocol import CommitStatus, NewPullRequest
from backport.forge.tokens import Token
from backport.system.http import Connection
from support.mock_forges import STRANGER, TOKEN, Fault, MockGitHub, MockGitLab, running_mock
from support.servers import serving

NEW = NewPullRequest(title="Mend it", body="Text", base="main", branch="backport/main/a", is_draft=True)
STATUS = CommitStatus(context="backport/proof", signal="failure", description="x" * 300, url="https://example.com/run")
MARKED = f"Text\n{dashboard_marker('main')}"


@pytest.fixture(params=[MockGitHub, MockGitLab], ids=["github", "gitlab"])
def mock(request):
    with running_mock(request.param) as forge:
        yield forge


@pytest.fixture
def waits():
    return []


def client_of(kind, url, name, waits):
    forge = connect(Location(kind, parse_server(url), name), Token("TEST", TOKEN), Connection(), print)
    forge._api.sleep = waits.append
    return forge


@pytest.fixture
def forge(mock, waits):
    return client_of(mock.KIND, mock.url, mock.NAME, waits)


def test_every_page_is_read(mock, forge):
    for number, state in enumerate(["open", "closed", "merged", "open", "open"]):
        mock.add_pull("Title", f"topic-{number}", state=state, is_internal=number != 3, merge_commit="c" * 40)

    pulls = forge.pull_requests(only_open=False)

    assert [(pull.number, pull.state, pull.is_internal, pull.landed_as) for pull in pulls] == [
        (5, "open", True, None),
        (4, "open", False, None),
        (3, "merged", True, "c" * 40),
        (2, "closed", True, None),
        (1, "open", True, None),
    ]
    assert len(mock.requests) == 3
    assert [pull.number for pull in forge.pull_requests(only_open=True)] == [5, 4, 1]
    assert (forge.find_open("topic-4").number, forge.find_open("topic-3")) == (5, None)


def test_a_draft_is_opened_once_and_stays_a_draft(mock, forge):
    first, second = forge.open_pull_request(NEW), forge.open_pull_request(NEW)
    updated = forge.update_pull_request(first, "Mend it well", "New text")

    assert first.number == second.number and len(mock.pulls) == 1
    assert (first.is_draft, updated.is_draft, updated.body) == (True, True, "New text")


@pytest.mark.parametrize("status", [None, 502])
@pytest.mark.parametrize("after_acting", [False, True])
def test_a_lost_answer_makes_nothing_twice(mock, forge, status, after_acting):
    for write in (lambda: forge.open_pull_request(NEW), lambda: forge.open_issue("Title", "Text")):
        mock.faults += [Fault("^POST", status, after_acting=after_acting), Fault("^GET", status)]
        assert write().body == "Text"
    mock.faults.append(Fault("^POST", status, after_acting=after_acting))
    forge.post_status("a" * 40, NEW.branch, STATUS)

    assert (len(mock.pulls), len(mock.issues), len(mock.statuses), mock.faults) == (1, 1, 1, [])


def test_a_server_that_keeps_dropping_is_given_up(mock, forge):
    mock.faults += [Fault("^GET") for _ in range(10)]
    with pytest.raises(EnvironmentFault, match="does not answer"):
        forge.default_branch()
    assert len(mock.requests) == 4


@pytest.mark.parametrize(
    ("status", "headers", "message", "expected"),
    [
        (429, {"Retry-After": "7"}, "Slow down", [7, 7]),
        (403, {"Retry-After": "7"}, "Slow down", [7, 7]),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1000300"}, "Used up", [301, 301]),
        (429, {"RateLimit-Remaining": "0", "RateLimit-Reset": "1000030"}, "Retry later", [31, 31]),
        (403, {"X-RateLimit-Remaining": "99"}, "You have exceeded a secondary rate limit", [60, 120]),
        (429, {}, "Retry later", [60, 120]),
    ],
)
def test_a_rate_limit_is_waited_out(mock, forge, waits, monkeypatch, status, headers, message, expected):
    monkeypatch.setattr(time, "time", lambda: 1_000_000)
    mock.faults += [Fault("^GET", status, headers, message) for _ in range(2)]

    assert forge.default_branch() == "main"
    assert waits == expected


def test_a_wait_beyond_the_limit_is_refused_at_once(mock, forge, waits):
    mock.faults.append(Fault("^GET", 429, {"Retry-After": "3600"}))
    with pytest.raises(EnvironmentFault, match="wait of 3600 s"):
        forge.default_branch()
    assert waits == []


def test_a_plain_403_is_not_tried_again_and_does_not_repeat_the_token(mock, forge):
    mock.faults.append(Fault("^POST", 403, message=f"{TOKEN} may not create pull requests"))
    with pytest.raises(EnvironmentFault, match=r"403: \[redacted\] may not create") as refusal:
        forge.open_pull_request(NEW)
    assert len(mock.requests) == 1 and "token may" in refusal.value.hint


def test_github_gets_a_pause_between_writes(waits, monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 100.0)
    with running_mock(MockGitHub) as mock:
        forge = client_of(mock.KIND, mock.url, mock.NAME, waits)
        forge.update_issue(forge.open_issue("Title", "Text"), "New text")
    assert waits == [1]


def test_only_a_maintainers_dashboard_counts_and_a_second_is_closed(mock, forge):
    mock.add_pull("Title", "topic", body=MARKED)
    theirs = mock.add_issue("Backport dashboard", MARKED, STRANGER)
    assert find_dashboards(forge, "main") == []
    first = mock.add_issue("Backport dashboard", MARKED)  # Another run's, which this one did not see in time.

    kept = save_dashboard(forge, "main", [], "Backport dashboard", f"New\n{MARKED}")

    assert kept.number == first.number and first.body.startswith("New") and theirs.body == MARKED
    assert [issue.state for issue in mock.issues] == ["open", "open", "closed"]


def test_issues_may_be_turned_off(mock, forge):
    mock.has_issues = False
    assert find_dashboards(forge, "main") is None


def test_the_token_follows_neither_a_redirect_nor_a_link(waits):
    with serving() as own, serving() as other:
        start = "/api/v4/projects/a%2Fb"
        own.pages[start] = [(302, {"Location": f"{other.url}/moved"}, b"")]
        other.pages["/moved"] = [(200, {}, b'{"default_branch": "trunk"}')]
        link = {"Link": f'<{other.url}/issues?page=2>; rel="next"'}
        own.pages[f"{start}/issues?state=opened&per_page=100"] = [(200, link, b"[]")]
        own.pages[f"{start}/issues?page=2"] = [(200, {}, b"[]")]
        forge = client_of("gitlab", own.url, "a/b", waits)

        assert (forge.default_branch(), forge.open_issues()) == ("trunk", [])

    assert [headers["PRIVATE-TOKEN"] for _, headers in own.requests] == [TOKEN] * 3
    assert [(path, headers["PRIVATE-TOKEN"]) for path, headers in other.requests] == [("/moved", None)]


def test_an_unchanged_page_is_not_sent_again(waits):
    with serving() as server:
        replies = [(200, {"ETag": '"1"'}, b'{"id": 1, "default_branch": "trunk"}'), (304, {}, b"")]
        server.pages["/api/v3/repos/a/b"] = replies
        forge = client_of("github", server.url, "a/b", waits)

        assert [forge.default_branch(), forge.default_branch()] == ["trunk", "trunk"]

    assert [headers["If-None-Match"] for _, headers in server.requests] == [None, '"1"']
