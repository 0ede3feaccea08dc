"""Forges on this machine. No test may find a real one through the user's environment."""

import os
import shutil

import pytest

from support.gitea import running_gitea
from support.hosted import HostedShop


@pytest.fixture(autouse=True)
def no_real_forge(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GH_", "GITLAB_", "GITEA_", "FORGEJO_", "CI_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_TERMINAL_PROMPT", "0")


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    if not shutil.which("gitea"):
        pytest.skip("needs gitea")
    with running_gitea(tmp_path_factory.mktemp("gitea")) as forge:
        yield forge


@pytest.fixture
def hosted(gitea, shop, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", gitea.token)
    return HostedShop.create(gitea, shop)
