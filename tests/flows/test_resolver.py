"""What a `--resolver` is told, and when it gets another try."""

import json
import shlex
import sys

import pytest

from support.cli import backport
from support.git import Repo, snapshot, write_files
from support.shop import BUGGY, FIXED, PRICES, RESOLVED, REWRITTEN, START, TEST

UNDEFINED = RESOLVED.replace("reversed", "backwards")
STILL_RED = RESOLVED.replace("+= item", "+= 1")
PROGRAM = """
import json, os, pathlib, sys
folder = pathlib.Path(sys.argv[0]).parent
number = len(list(folder.glob("task-*.md")))
for name, variable in (f"task-{number}.md", "BACKPORT_TASK"), (f"task-{number}.json", "BACKPORT_CONFLICTS"):
    (folder / name).write_text(pathlib.Path(os.environ[variable]).read_text())
for path, text in json.loads((folder / "answers").read_text())[number].items():
    pathlib.Path(path).write_text(text)
print("That is all.")
"""


class Agent:
    """A resolver that gives these answers in turn, and keeps what it was told."""

    def __init__(self, tmp_path, *answers):
        self.folder = write_files(tmp_path / "agent", {"agent.py": PROGRAM, "answers": json.dumps(answers)})
        self.option = ("--resolver", shlex.join([sys.executable, str(self.folder / "agent.py")]) + " {task}")

    @property
    def briefs(self):
        return [path.read_text() for path in sorted(self.folder.glob("task-*.md"))]

    @property
    def tasks(self):
        return [json.loads(path.read_text()) for path in sorted(self.folder.glob("task-*.json"))]


@pytest.fixture
def shop(shop):
    shop.fork.commit({PRICES: REWRITTEN})
    return shop


def test_each_try_hears_why_the_one_before_was_refused(shop, tmp_path):
    agent = Agent(tmp_path, {PRICES: UNDEFINED}, {PRICES: STILL_RED}, {PRICES: RESOLVED})

    result = backport("apply", shop.fix, *shop.where, *agent.option, "--json").result

    assert (result["status"], result["proof"], shop.fork.read(PRICES)) == ("applied", "proven", RESOLVED)
    assert "try 3" in result["reason"]
    first, second, third = agent.briefs
    assert "    It was skipped." in first and "    -    for item in items[1:]:" in first and "refused" not in first
    assert "`backwards` is not defined" in second
    assert "test_total\n    AssertionError: assert 2 == 3" in third and "    +        amount += 1" in third
    assert [len(task["earlier_tries"]) for task in agent.tasks] == [0, 1, 2]


def test_the_output_of_the_forks_check_reaches_the_next_try(shop, tmp_path):
    shop.fork.commit({"backport.yaml": "format: 1\nchecks:\n  - name: tidy\n    run: '! grep -n TODO shop/*.py'\n"})
    agent = Agent(tmp_path, {PRICES: RESOLVED + "# TODO: rounding\n"}, {PRICES: RESOLVED})

    assert backport("apply", shop.fix, *shop.where, *agent.option).code == 0
    assert "tidy\n    shop/prices.py:14:# TODO: rounding" in agent.briefs[1]


@pytest.mark.parametrize(
    ("answers", "options", "runs", "status"),
    [
        ([UNDEFINED, UNDEFINED + "\n", UNDEFINED + "\n\n", RESOLVED], [], 3, "broken"),
        ([UNDEFINED, RESOLVED], ["--resolver-tries", "1"], 1, "broken"),
        ([UNDEFINED, UNDEFINED, RESOLVED], [], 2, "broken"),
        ([STILL_RED, None, RESOLVED], [], 2, "rejected"),
        ([RESOLVED, RESOLVED + "\n"], ["--no-verify", "--strict"], 1, "rejected"),
    ],
    ids=["three tries", "one try", "the same answer", "it gives up", "no answer could be proven"],
)
def test_the_tries_end(shop, tmp_path, answers, options, runs, status):
    agent, before = Agent(tmp_path, *({PRICES: text} if text else {} for text in answers)), snapshot(shop.fork.path)

    result = backport("apply", shop.fix, *shop.where, *agent.option, *options, "--json").result

    assert (len(agent.briefs), result["status"], snapshot(shop.fork.path)) == (runs, status, before)


def test_a_resolver_that_gives_up_is_quoted(shop, tmp_path):
    result = backport("apply", shop.fix, *shop.where, *Agent(tmp_path, {}).option, "--json").result

    assert result["problems"][-1]["message"] == "the resolver changed nothing: That is all."


def test_the_test_cannot_be_bent_to_fit_the_answer(shop, tmp_path):
    agent = Agent(tmp_path, {PRICES: STILL_RED, "tests/test_prices.py": TEST.replace("([1, 2]) == 3", "([5]) == 1")})

    result = backport("apply", shop.fix, *shop.where, *agent.option, "--resolver-tries", "1", "--json").result

    assert (result["status"], result["problems"][-1]["path"]) == ("conflict", "tests/test_prices.py")


def test_the_causes_come_with_their_messages_and_diffs(tmp_path):
    upstream = Repo(tmp_path / "upstream", START | {PRICES: BUGGY.replace("items[1:]", "list(items)[1:]")})
    fork = upstream.clone(tmp_path / "fork")
    fork.commit({PRICES: REWRITTEN})
    cause = upstream.commit({PRICES: BUGGY, "README.md": "Store\n"}, "Copy less\n\n## Items are lists already.")
    agent = Agent(tmp_path, {PRICES: RESOLVED})

    assert backport("apply", upstream.commit({PRICES: FIXED}), "--from", upstream, "-C", fork, *agent.option).code == 0
    [told] = agent.tasks[0]["causes"]
    assert (told["commit"], "README" in told["diff"]) == (cause, False)
    assert "\n    ## Items are lists already." in agent.briefs[0]
    assert "    -    for item in list(items)[1:]:" in agent.briefs[0]


def test_one_run_gets_all_the_files_and_a_clean_merge_that_is_broken(tmp_path):
    upstream = Repo(tmp_path / "upstream", START)
    fork = upstream.clone(tmp_path / "fork")
    upstream.commit({"shop/lists.py": "def every(items):\n    return list(items)\n"}, "Add a helper")
    fixed = "from shop.lists import every\n" + BUGGY.replace("items[1:]", "every(items)")
    words = ("apply", upstream.commit({PRICES: fixed}), "--from", upstream, "-C", fork, "--json")
    agent = Agent(tmp_path, {PRICES: FIXED})

    assert backport(*words, "--resolver", "false {file}").result["status"] == "broken"
    result = backport(*words, *agent.option).result

    assert (result["status"], result["needs_review"], fork.read(PRICES)) == ("applied", True, FIXED)
    assert "the fork has no module `shop.lists`" in agent.briefs[0] and "+def every(items):" in agent.briefs[0]


def test_a_later_fix_is_planned_on_the_answer_that_was_taken(shop, tmp_path):
    later = shop.upstream.commit({PRICES: FIXED.replace("0.2", "0.25")})
    agent = Agent(tmp_path, {PRICES: STILL_RED}, {PRICES: RESOLVED})

    assert backport("apply", shop.fix, later, *shop.where, *agent.option).code == 0
    assert shop.fork.read(PRICES) == RESOLVED.replace("0.2", "0.25")


@pytest.mark.parametrize("is_partial_clone", [True, False])
def test_onto_in_a_clone_that_lacks_unrelated_files(shop, tmp_path, is_partial_clone):
    shop.fork.commit({"shop/other.py": "OTHER = 1\n", "logo.png": "Not a picture\n"})
    shop.fork.git("config", "uploadpack.allowFilter", "true")
    shop.fork.git("clone", "-q", "--bare", "--filter=blob:none", shop.fork.path.as_uri(), tmp_path / "bare")

    def git(*words):
        return shop.fork.git("--git-dir", tmp_path / "bare", *words)

    git("show", f"main:{PRICES}", "main:shop/__init__.py")
    git("config", "remote.origin.url", str(tmp_path / "gone"))
    if not is_partial_clone:
        git("config", "--remove-section", "remote.origin")
    where = ("--from", shop.upstream, "-C", tmp_path / "bare", "--onto", "main", "--branch", "fixed")

    result = backport("apply", shop.fix, *where, *Agent(tmp_path, {PRICES: RESOLVED}).option, "--json").result

    assert (result["status"], result["proof"], git("show", f"fixed:{PRICES}") + "\n") == ("applied", "proven", RESOLVED)
    changed = git("diff-tree", "-r", "--name-only", "main", "fixed").split()
    assert [path for path in changed if not path.startswith(".backport/")] == [PRICES, "tests/test_prices.py"]
