import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from backport.cli.main import COMMANDS
from support.cli import backport
from support.surface import leaf_commands

ROOT = Path(__file__).parents[2]


def modules_after(*arguments):
    code = "import sys; from backport.cli.main import main; main(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)
    return {name.partition(".")[0] for name in done.stderr.splitlines()[-1].split()}


def test_help_imports_no_library_but_click():
    heavy = {"git", "yaml", "msgspec", "rich", "jinja2", "tree_sitter", "rapidfuzz", "torch", "pyflakes"}
    assert modules_after("--help").isdisjoint(heavy)


def test_the_tool_never_imports_torch(shop):
    assert "torch" not in modules_after("apply", shop.fix, *shop.where)


@pytest.mark.parametrize("words", [words for words, _ in leaf_commands()], ids=" ".join)
def test_every_command_answers_bad_usage_in_json(words):
    done = backport(*words, "--no-such-option", "--json")
    assert (done.code, done.json["format"], done.json["error"]["kind"]) == (2, 1, "input")
    assert "--json" in backport(*words, "--help").out


def test_the_docs_name_every_command_and_option():
    docs = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    options = {option for _, command in leaf_commands() for parameter in command.params for option in parameter.opts}
    assert [name for name in COMMANDS if f"`{name}" not in (ROOT / "docs/commands.md").read_text()] == []
    assert [option for option in options if option[:2] == "--" and not re.search(rf"{option}\b", docs)] == []


def test_list_and_show(tmp_path):
    assert {"qsa-clamp@1", "singleton-prefill@2"} < {
        entry["fix"] for entry in backport("list", "--json").json["results"]
    }
    assert "vllm-project/vllm#58040" in backport("show", "qsa-clamp").out
    assert "Did you mean `qsa-clamp`" in backport("show", "qsa-clmp").err
    assert "singleton-prefill@1" in backport("show", "singleton-prefill@9").err


def test_a_fix_for_another_engine_is_a_conflict(tmp_path):
    done = backport("apply", "qsa-clamp", "-C", tmp_path, "--json")
    assert (done.code, done.result["problems"][0]["kind"]) == (1, "other-engine")
    assert backport("verify", "-C", tmp_path).code == 2


@pytest.mark.parametrize(("typed", "offered"), [("ap", "apply"), ("apply qsa", "qsa-clamp"), ("scan --si", "--since")])
def test_bash_completes(typed, offered):
    script = f"""
        eval "$(backport completion bash)"
        COMP_WORDS=(backport {typed}); COMP_CWORD={len(typed.split())}
        _backport_completion backport; echo "${{COMPREPLY[@]}}"
    """
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True, env=env).stdout.split() == [offered]
