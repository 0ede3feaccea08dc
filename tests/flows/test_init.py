import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from backport.cli.bot import command as bot
from backport.flows.workspace import open_workspace
from support.cli import backport
from support.git import snapshot, write_files


def bot_commands(text):
    """Each `backport bot` of a workflow, as the command's own parser reads it."""
    lines = (line.partition("backport bot ")[2] for line in text.splitlines() if "backport bot -" in line)
    return [bot.make_parser(bot.make_context("bot", [])).parse_args(shlex.split(line))[0] for line in lines]


def test_for_github(shop):
    shop.fork.git("remote", "set-url", "origin", "git@github.com:ours/shop.git")
    shop.fork.git("remote", "add", "upstream", "https://me:secret@example.com/acme/shop.git")

    assert backport("init", "-C", shop.fork).code == 0

    config = open_workspace(shop.fork.path).config
    assert (config.upstream, config.separate_record) == ("https://example.com/acme/shop", True)
    text = shop.fork.read(".github/workflows/backport.yml")
    prepare = yaml.safe_load(text)["jobs"]["prepare"]
    assert set(prepare["permissions"].values()) == {"read"} and "secrets" not in str(prepare)
    assert [list(given) for given in bot_commands(text)] == [["env", "prepare"], ["publish"]]
    if shutil.which("actionlint"):
        subprocess.run(["actionlint", ".github/workflows/backport.yml"], cwd=shop.fork, check=True)


def test_for_gitlab_it_changes_no_file(shop):
    write_files(shop.fork.path, {".gitlab-ci.yml": "test: {script: [make]}\n", "backport.yaml": "format: 1\n"})
    before = snapshot(shop.fork.path)

    done = backport("init", "-C", shop.fork, "--install", "git+https://example.com/backport@v1", "--json").json

    assert done["written"] == [".gitlab/backport.yml"] and before.items() <= snapshot(shop.fork.path).items()
    assert all(words in " ".join(done["to_do"]) for words in ("under `include:`", "Set `upstream:`"))
    text = shop.fork.read(".gitlab/backport.yml")
    assert yaml.safe_load(text)[".backport"]["variables"]["BACKPORT_SOURCE"] == "git+https://example.com/backport@v1"
    assert [list(given) for given in bot_commands(text)] == [["env", "prepare"], ["publish"]]


@pytest.mark.parametrize("arguments", [[], ["--from", "nowhere"]])
def test_without_upstream_nothing_is_written(shop, arguments):
    assert backport("init", "-C", shop.fork, "--ci", "github", *arguments).code == 2
    assert shop.fork.git("status", "--porcelain") == ""


def test_a_fork_with_records_keeps_its_way_and_the_hook_audits_it(shop):
    assert backport("apply", shop.fix, "--no-verify", *shop.where).code == 0
    assert backport("init", *shop.where).code == 0
    config = open_workspace(shop.fork.path).config
    assert (config.upstream, config.separate_record) == ("https://example.com/acme/shop", False)

    [hook] = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    arguments = [*shlex.split(hook["entry"])[1:], "-C", shop.fork]
    assert backport(*arguments).code == 0
    shop.fork.git("checkout", "HEAD~", "--", "shop")
    assert backport(*arguments).code == 1
