"""Which change a pull request is, in real repositories laid out as the forges leave them."""

import pytest

from backport.errors import InputError
from backport.provenance.origin import link, origin_of, reference
from backport.read.commits import fix_from_git
from backport.read.upstream import open_upstream
from support.git import Repo

START = {"limit.py": "LIMIT = 1\n", "pool.py": "SIZE = 4\n", "version.py": "VERSION = 1\n", "other.py": "A = 1\n"}
LIMIT, POOL, VERSION = {"limit.py": "LIMIT = 2\n"}, {"pool.py": "SIZE = 8\n"}, {"version.py": "VERSION = 2\n"}
HEAD, MERGE_REQUEST = "refs/pull/7/head", "refs/merge-requests/7/head"
PAGE = "http://forge.example:3000/acme/engine"


class Upstream(Repo):
    minute = 0

    def land(self, files, message):
        """Each commit has an author time of its own, as in real history."""
        self.minute += 1
        return self.commit(files, message, f"--date=2026-01-01T10:{self.minute:02}:00Z")

    def branch(self, ref, start, *changes):
        self.git("checkout", "-q", "--detach", start)
        for files in changes:
            tip = self.land(files, f"Change {', '.join(files)}")
        self.git("update-ref", ref, tip)
        self.git("checkout", "-q", "main")
        return tip

    def fix(self, name="pr/7", repository=None):
        return fix_from_git(open_upstream(str(self.path)), name, repository=repository)

    def changed(self, name="pr/7", repository=None):
        return paths(self.fix(name, repository))


def paths(fix):
    return [file.path for file in fix.changes[0].files]


@pytest.fixture
def upstream(tmp_path):
    return Upstream(tmp_path / "upstream", START)


def test_one_for_a_release_branch_is_fetched_without_moving_a_ref(upstream, tmp_path):
    clone = upstream.clone(tmp_path / "clone")
    upstream.branch("refs/heads/release", "main", VERSION)
    head = upstream.branch(HEAD, "release", LIMIT, POOL)
    upstream.git("branch", "source", head)
    upstream.branch("refs/heads/release", "release", {"other.py": "A = 2\n"})
    before = clone.git("for-each-ref")
    for source in (str(clone.path), upstream.path.as_uri()):
        assert paths(fix_from_git(open_upstream(source), "pr/7")) == ["limit.py", "pool.py"]
    assert clone.git("for-each-ref") == before


def test_the_forges_trial_merge_names_the_target_unless_it_is_stale(upstream):
    upstream.branch("refs/heads/copy", "main", POOL)
    head = upstream.branch(HEAD, "copy", LIMIT)
    merge = upstream.git("commit-tree", "-p", "main", "-p", head, "-m", "Trial", f"{head}^{{tree}}")
    upstream.git("update-ref", "refs/pull/7/merge", merge)
    assert upstream.changed() == ["limit.py", "pool.py"]

    upstream.land(VERSION, "Release 2")
    upstream.branch(HEAD, "main", LIMIT)
    assert upstream.changed() == ["limit.py"]


def test_a_squash_is_carried_as_it_landed_on_the_default_branch(upstream):
    upstream.git("branch", "release")
    upstream.branch(HEAD, "main", POOL, LIMIT)
    upstream.land(POOL, "Grow the pool (#6)")
    landed = upstream.land(LIMIT, "Raise the limit (#7)")
    upstream.land({"limit.py": "LIMIT = 3\n"}, "Repair (#7)")
    upstream.land(VERSION, "Release 2 (#77)")
    upstream.git("checkout", "-q", "release")
    upstream.git("cherry-pick", landed)
    upstream.git("checkout", "-q", "main")
    fix = upstream.fix()
    assert (paths(fix), fix.spec.origin.commit, fix.spec.origin.pull_request) == (["limit.py"], landed, 7)


@pytest.mark.parametrize("message", ["Merge pull request #7 from someone/limit", "Take the new limit"])
@pytest.mark.parametrize("target", ["main", "release"])
def test_a_merged_one_is_its_own_commits(upstream, target, message):
    upstream.branch("refs/heads/release", "main", VERSION)
    head = upstream.branch(HEAD, target, LIMIT, POOL)
    upstream.git("checkout", "-q", target)
    upstream.land({"other.py": "A = 2\n"}, "Unrelated")
    upstream.git("merge", "-q", "--no-ff", "-m", message, head)
    upstream.git("checkout", "-q", "main")
    assert upstream.changed() == upstream.changed(f"{target}..pr/7") == ["limit.py", "pool.py"]


@pytest.mark.parametrize("numbered", [[], [1], [0, 1]], ids=["none", "the last", "each"])
def test_a_rebased_one_is_whole_whichever_commits_name_it(upstream, numbered):
    head = upstream.branch(HEAD, "main", POOL, LIMIT)
    upstream.land(VERSION, "Release 2")
    for index, commit in enumerate((f"{head}~", head)):
        upstream.git("cherry-pick", commit)
        if index in numbered:
            upstream.git("commit", "-q", "--amend", "--no-edit", "--trailer", f"PR-URL: {PAGE}/pull/7")
    assert upstream.changed() == ["limit.py", "pool.py"]


def test_a_number_in_inherited_history_is_not_this_pull_request(upstream):
    upstream.land(POOL, "Grow the pool (#7)")
    upstream.branch(HEAD, "main", LIMIT)
    assert upstream.changed() == ["limit.py"]


def test_on_gitlab_a_number_in_a_subject_is_an_issue(upstream):
    upstream.branch(MERGE_REQUEST, "main", LIMIT)
    upstream.land(POOL, "Grow the pool (#7)")
    assert upstream.changed() == ["limit.py"]


def test_a_merge_request_whose_ref_is_gone_is_found_by_its_merge(upstream):
    head = upstream.branch("refs/heads/limit", "main", LIMIT)
    upstream.git("merge", "-q", "--no-ff", "-m", "Merge branch 'limit'\n\nSee merge request acme/engine!7", head)
    fix = upstream.fix("!7", PAGE)
    origin = origin_of(fix)
    assert (paths(fix), reference(origin), link(origin)) == (
        ["limit.py"],
        "acme/engine!7",
        f"{PAGE}/-/merge_requests/7",
    )
    for name, repository in (("#7", PAGE), ("!7", "acme/other")):
        with pytest.raises(InputError, match="no pull request 7"):
            upstream.fix(name, repository)


def fast_forwarded(upstream):
    upstream.git("merge", "-q", "--ff-only", upstream.branch(HEAD, "main", LIMIT, POOL))


def fast_forwarded_into_a_release_branch(upstream):
    upstream.branch("refs/heads/release", upstream.branch(HEAD, "main", VERSION, LIMIT), POOL)


def made_for_a_deleted_release_branch(upstream):
    upstream.git("tag", "v2", upstream.branch(HEAD, "main", VERSION, LIMIT) + "~")


def joins_two_branches(upstream):
    one, other = (upstream.branch(f"refs/heads/{name}", "main", files) for name, files in (("a", POOL), ("b", VERSION)))
    upstream.branch(HEAD, upstream.git("commit-tree", "-p", one, "-p", other, "-m", "Join", f"{one}^{{tree}}"), LIMIT)


def landed_twice(upstream):
    upstream.branch(HEAD, "main", LIMIT)
    for files, message in ((LIMIT, "Raise the limit (#7)"), (START, "Undo"), (LIMIT, "Raise it again (#7)")):
        upstream.land(files, message)


def named_by_another_change(upstream):
    upstream.branch(HEAD, "main", LIMIT)
    upstream.land(POOL, "Grow the pool (#7)")


def has_both_refs(upstream):
    upstream.branch(HEAD, "main", LIMIT)
    upstream.branch(MERGE_REQUEST, "main", POOL)


@pytest.mark.parametrize(
    ("history", "cause"),
    [
        (fast_forwarded, "fast-forwarded"),
        (fast_forwarded_into_a_release_branch, "the branch `release`"),
        (made_for_a_deleted_release_branch, "a tag"),
        (joins_two_branches, "several lines of history"),
        (landed_twice, "several commits"),
        (named_by_another_change, "makes another change"),
        (has_both_refs, "they differ"),
    ],
)
def test_an_unclear_one_is_refused_and_a_range_settles_it(upstream, history, cause):
    history(upstream)
    with pytest.raises(InputError, match=cause):
        upstream.fix()
    assert len(upstream.changed(f"{HEAD}~..{HEAD}")) == 1


@pytest.mark.parametrize(
    ("remote", "stated", "name", "is_taken"),
    [
        ("ssh://git@forge.example:2222/Acme/Engine.git", None, f"{PAGE}/pulls/7/files", True),
        (PAGE, None, "acme/engine#7", True),
        ("https://mirror.example/engine", "acme/engine", f"{PAGE}/pull/7", True),
        (PAGE, None, "acme/website#7", False),
        (PAGE, None, f"{PAGE}-docs/pull/7", False),
        (PAGE, None, "https://other.example/acme/engine/pull/7", False),
        ("mirrors/engine", None, "mirrors/engine#7", False),
        (None, None, f"{PAGE}/pull/7", False),
    ],
)
def test_a_number_counts_only_in_its_own_repository(upstream, remote, stated, name, is_taken):
    upstream.branch(HEAD, "main", LIMIT)
    if remote:
        upstream.git("remote", "add", "origin", remote)
    if is_taken:
        assert upstream.changed(name, stated) == ["limit.py"]
    else:
        with pytest.raises(InputError, match="belongs to"):
            upstream.fix(name, stated)


def test_the_page_that_the_user_named_is_the_origins(upstream):
    upstream.branch(HEAD, "main", LIMIT)
    upstream.git("remote", "add", "origin", "ssh://git@forge.example:2222/acme/engine.git")
    assert upstream.fix(f"{PAGE}/pulls/7/files#top").spec.origin.url == f"{PAGE}/pulls/7"
    assert upstream.fix().spec.origin.url == "https://forge.example/acme/engine"


def test_a_commits_page_names_that_commit_alone(upstream):
    head = upstream.branch(HEAD, "main", POOL, LIMIT)
    git = open_upstream(upstream.path.as_uri())
    assert paths(fix_from_git(git, f"{PAGE}/pull/7/commits/{head}", repository=PAGE)) == ["limit.py"]
    assert upstream.changed(f"{PAGE}/commit/{head[:10]}") == upstream.changed(f"acme/engine@{head}") == ["limit.py"]


def test_a_branch_that_looks_like_a_reference_is_the_branch(upstream):
    upstream.branch("refs/heads/fix/issue#7", "main", POOL)
    assert upstream.changed("fix/issue#7") == ["pool.py"]


@pytest.mark.parametrize(
    ("host", "message", "page"),
    [
        ("github.com", "Raise the limit (#7)", "pull/7"),
        ("gitlab.com", "Raise the limit (#7)", "-/commit/{commit}"),
        ("gitlab.com", "Raise the limit\n\nSee merge request acme/engine!7", "-/merge_requests/7"),
        ("github.com", "Raise the limit\n\nSee merge request acme/engine!7", "commit/{commit}"),
    ],
)
def test_a_messages_number_counts_only_where_it_is_a_pull_request(upstream, host, message, page):
    commit = upstream.land(LIMIT, message)
    origin = upstream.fix(commit, f"https://{host}/acme/engine").spec.origin
    assert origin.url == f"https://{host}/acme/engine/{page.format(commit=commit)}"
    assert origin.pull_request == (None if "commit" in page else 7)
