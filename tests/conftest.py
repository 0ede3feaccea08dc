"""Seals every test from the user's git set-up and cache.

BACKPORT_TEST_GITCONFIG names a file of git settings to run the tests under, by its full path.
"""

import os

import pytest

from support.shop import Shop

pytest.register_assert_rewrite("support.merges")

IDENTITY = {
    "GIT_AUTHOR_NAME": "Maintainer",
    "GIT_AUTHOR_EMAIL": "maintainer@example.com",
    "GIT_COMMITTER_NAME": "Maintainer",
    "GIT_COMMITTER_EMAIL": "maintainer@example.com",
}

_OF_THE_MACHINE = ("GIT_", "GITHUB_", "GH_", "GITLAB_", "GITEA_", "FORGEJO_", "CI_")


@pytest.fixture(autouse=True, scope="session")
def sealed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(_OF_THE_MACHINE) and "SSL" not in name]:
            patch.delenv(name)
        for name, value in IDENTITY.items():
            patch.setenv(name, value)
        patch.setenv("GIT_CONFIG_GLOBAL", os.environ.get("BACKPORT_TEST_GITCONFIG") or os.devnull)
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("BACKPORT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("BACKPORT_DEBUG", "1")
        yield


@pytest.fixture(autouse=True)
def without_our_pytest_plugins(request, monkeypatch):
    """Each proof's pytest would load hypothesis, anyio and xdist, which is most of its time. Engines need their own."""
    if not request.node.get_closest_marker("releases"):
        monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.fixture
def shop(tmp_path):
    return Shop.create(tmp_path)
