import pytest

from backport.model.references import parse_reference, parse_repository, project_of, pull_request_of

ID = "1a2b3c4d5e"
PULL, MERGE = "refs/pull", "refs/merge-requests"


@pytest.mark.parametrize(
    ("location", "page"),
    [
        ("git@github.com:a/b.git", "https://github.com/a/b"),
        ("ssh://git@ssh.github.com:443/a/b.git", "https://github.com/a/b"),
        ("forge.example:a/b/c", "https://forge.example/a/b/c"),
        ("ssh://git@forge.example:2222/a/b.git", "https://forge.example/a/b"),
        ("http://me:secret@Forge.Example:3000/A/b.git/", "http://forge.example:3000/A/b"),
        ("https://forge.example:443/a/b?token=x", "https://forge.example/a/b"),
        ("http://[::1]:3000/a/b", "http://[::1]:3000/a/b"),
    ],
)
def test_a_repositorys_page(location, page):
    assert parse_repository(location).web_url == page


@pytest.mark.parametrize("location", ["", "a/b", "../b", "file:///srv/b", "http://[", "http://forge.example:x/a"])
def test_what_is_no_address(location):
    assert parse_repository(location) is None


@pytest.mark.parametrize(
    ("other", "is_same"),
    [
        ("ssh://git@FORGE.example:2222/Acme/Engine.git", True),
        ("http://forge.example:3000/acme/engine/", True),
        ("http://forge.example:3001/acme/engine", False),
        ("http://other.example:3000/acme/engine", False),
        ("http://forge.example:3000/acme/engine-docs", False),
    ],
)
def test_one_repository_has_many_addresses(other, is_same):
    assert parse_repository("http://forge.example:3000/acme/engine").is_same(parse_repository(other)) == is_same


@pytest.mark.parametrize(
    ("text", "number", "commit", "project", "refs"),
    [
        ("#12", 12, None, None, (PULL,)),
        ("refs/pull/12/head", 12, None, None, (PULL,)),
        ("PR-12", 12, None, None, (PULL, MERGE)),
        ("a/b/c!12", 12, None, "a/b/c", (PULL, MERGE)),
        ("merge-requests/12/head", 12, None, None, (MERGE,)),
        ("https://github.com/a/b/pull/12/checks?x=1#top", 12, None, "a/b", (PULL,)),
        ("https://github.com/a/pull/pull/12.diff", 12, None, "a/pull", (PULL,)),
        ("http://forge.example:3000/a/b/pulls/12/files", 12, None, "a/b", (PULL,)),
        ("https://forge.example/a/b/c/-/merge_requests/12/diffs", 12, None, "a/b/c", (MERGE,)),
        (f"https://github.com/a/b/pull/12/commits/{ID}", 12, ID, "a/b", (PULL,)),
        (f"https://forge.example/a/b/-/merge_requests/12/diffs?commit_id={ID}", 12, ID, "a/b", (MERGE,)),
        (f"https://forge.example/a/b/c/-/commit/{ID}#note", None, ID, "a/b/c", (PULL, MERGE)),
        (f"a/b@{ID}", None, ID, "a/b", (PULL, MERGE)),
    ],
)
def test_a_reference(text, number, commit, project, refs):
    found = parse_reference(text)
    assert (found.number, found.commit, found.project, found.refs) == (number, commit, project, refs)


@pytest.mark.parametrize("text", ["12", "#0", "main", ID, "https://github.com/a/b/issues/12", "https://[/pull/1"])
def test_what_is_no_reference(text):
    assert parse_reference(text) is None


@pytest.mark.parametrize("forge", ["github", "gitlab", "gitea"])
def test_the_pages_that_we_name_are_read_back(forge):
    repository = parse_repository("http://forge.example:3000/a/b")
    found = parse_reference(repository.page(forge, 12, ID))
    assert (found.repository, found.forge, found.number) == (repository, forge, 12)
    assert parse_reference(repository.page(forge, None, ID)).commit == ID


@pytest.mark.parametrize(
    ("message", "number"),
    [
        ("Count pages (#12)", 12),
        ('Revert "Count pages (#11)" (#12)', 12),
        ("Merge pull request #12 from someone/pages", 12),
        ("Merge pull request 'Undo (#11) from before' (#12) from pages into main", 12),
        ("Merge branch 'pages' into 'main'\n\nCloses #3\n\nSee merge request a/b!12\n", 12),
        ("Count pages (#3)\n\nSee merge request a/b!12", 12),
        ("Count pages\n\nReviewed-on: https://forge.example/a/b/pulls/12", 12),
        ("Count pages\n\nPR: #12", 12),
        ("Merge branch 'pages'\n\nSee merge request a/security!12", None),
        ("Count pages\n\nPull-Request: https://github.com/other/repo/pull/12", None),
        ("Count pages (other/repo#12)", None),
        ("Count pages\n\nAs in (#12)", None),
    ],
)
def test_the_pull_request_that_a_commit_landed_by(message, number):
    found = pull_request_of(message, "a/b")
    assert (found and found.number) == number


def test_a_project_has_two_parts_or_more():
    names = ("a/b", "git@forge.example:a/b/c.git", "https://forge.example/engine", "../a/b", "/srv/a/b", None)
    assert [project_of(name) for name in names] == ["a/b", "a/b/c", None, None, None, None]
