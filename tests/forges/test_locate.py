"""Which forge a remote is on, and which token it gets. Only servers on this machine are ever asked."""

import pytest

from backport.errors import InputError
from backport.forge.locate import locate, parse_server
from backport.forge.tokens import find_token, missing_token
from backport.model.references import parse_repository
from backport.system.http import Connection
from support.git import write_files
from support.mock_forges import MockGitHub, MockGitLab, running_mock
from support.servers import serving


def located(remote, **stated):
    return locate(parse_repository(remote), Connection(), print, **stated)


@pytest.fixture
def environment(monkeypatch, tmp_path):
    """Sets variables from `NAME=VALUE` words. No server may be asked, and the user's `gh` is out of reach."""
    monkeypatch.setattr("backport.system.http.Client.send", lambda *_: pytest.fail("a server was asked"))
    monkeypatch.setenv("PATH", str(tmp_path))
    return lambda words: [monkeypatch.setenv(*word.split("=")) for word in words.split()]


@pytest.mark.parametrize(
    ("remote", "kind", "variables", "root", "project"),
    [
        ("git@github.com:a/b.git", None, "", "https://api.github.com", "a/b"),
        ("ssh://git@ssh.github.com:443/a/b", None, "", "https://api.github.com", "a/b"),
        ("https://gitlab.com/a/b/c.git/", None, "", "https://gitlab.com/api/v4", "a/b/c"),
        ("https://u:p@codeberg.org/a/b", None, "", "https://codeberg.org/api/v1", "a/b"),
        ("http://git.example:3000/code/a/b", "gitea", "", "http://git.example:3000/code/api/v1", "a/b"),
        ("ssh://git@git.example:2222/a/b", "github", "", "https://git.example/api/v3", "a/b"),
        ("git@git.example:a/b", "gitlab", "GITLAB_HOST=http://git.example:81", "http://git.example:81/api/v4", "a/b"),
        ("https://git.example/x/a/b", "gitlab", "GITLAB_HOST=git.example/x/", "https://git.example/x/api/v4", "a/b"),
        (
            "https://gitlab.com/a/b",
            None,
            "CI_API_V4_URL=https://git.example/api/v4",
            "https://gitlab.com/api/v4",
            "a/b",
        ),
        (
            "https://git.example/a/b",
            "github",
            "GITHUB_SERVER_URL=https://git.example GITHUB_API_URL=https://api.git.example",
            "https://api.git.example",
            "a/b",
        ),
    ],
)
def test_where_the_api_is(environment, remote, kind, variables, root, project):
    environment(variables)
    location = located(remote, kind=kind)
    assert (location.api_root, location.project) == (root, project)


@pytest.mark.parametrize("kind", [MockGitHub, MockGitLab])
def test_a_server_is_asked_without_a_token(kind, monkeypatch):
    monkeypatch.setenv(kind.VARIABLE, "a-secret-token")
    with running_mock(kind) as mock:
        location = located(f"{mock.url}/{mock.NAME}.git")
    assert (location.kind, location.project) == (mock.KIND, mock.NAME)
    assert "a-secret-token" not in "".join(str(headers) for _, headers in mock.requests)


def test_gitea_is_recognised_also_where_ssh_does_not_show_its_port(gitea):
    location = located("ssh://git@127.0.0.1:2222/a/b.git", server=parse_server(gitea.url))
    assert (location.kind, location.api_root) == ("gitea", f"{gitea.url}/api/v1")


def test_a_plain_web_server_is_no_forge():
    with serving() as server, pytest.raises(InputError, match="does not answer as") as refusal:
        server.pages["/api/v1/version"] = [(200, {}, b'<html>"version"</html>')]
        located(f"{server.url}/a/b")
    assert "--forge" in refusal.value.hint


@pytest.mark.parametrize(
    ("remote", "kind", "variables", "is_forks", "source"),
    [
        ("https://github.com/a/b", None, "GITHUB_TOKEN=x GH_TOKEN=y", True, "GH_TOKEN"),
        ("https://github.com/a/b", None, "GH_ENTERPRISE_TOKEN=x GITEA_TOKEN=y", True, None),
        ("https://github.com/a/b", None, "GH_TOKEN=x", False, None),
        ("https://github.com/a/b", None, "GH_TOKEN=x GH_HOST=github.com", False, "GH_TOKEN"),
        ("https://git.example/a/b", "github", "GH_TOKEN=x GH_ENTERPRISE_TOKEN=y", True, "GH_ENTERPRISE_TOKEN"),
        ("https://git.example/a/b", "github", "GITHUB_TOKEN=x GITHUB_API_URL=https://api.github.com", True, None),
        ("https://gitlab.com/a/b", None, "GITLAB_TOKEN=x GITLAB_HOST=git.example", True, None),
        ("http://git.example/a/b", "gitlab", "GITLAB_TOKEN=x GITLAB_HOST=git.example", True, None),
        ("https://gitlab.com/a/b", None, "CI_JOB_TOKEN=x", True, "CI_JOB_TOKEN"),
        ("https://codeberg.org/a/b", None, "FORGEJO_TOKEN=x", True, "FORGEJO_TOKEN"),
    ],
)
def test_a_token_goes_only_to_its_own_server(environment, remote, kind, variables, is_forks, source):
    environment(variables)
    token = find_token(located(remote, kind=kind), is_forks_server=is_forks)
    assert (token and token.source) == source


def test_a_token_that_is_withheld_is_explained(environment):
    environment("GITLAB_TOKEN=x GITLAB_HOST=git.example")
    assert "https://git.example" in missing_token(located("https://gitlab.com/a/b")).hint


def test_gh_is_asked_for_its_host(environment, tmp_path):
    write_files(tmp_path, {"gh": '#!/bin/sh\necho "for-$4"\n'}).joinpath("gh").chmod(0o755)
    token = find_token(located("git@git.example:a/b", kind="github"), is_forks_server=True)
    assert token.value == "for-git.example" and "for-git" not in repr(token)
