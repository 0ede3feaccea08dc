"""Runs the commands of a page of the manual, and compares what they print with what the page shows.

Only `console` blocks run. A line that starts with `$ ` is a command, and the lines under it are its output, in which
`...` stands for any text. A command must exit 0, unless it ends in a comment such as `# exits 1`.
"""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


@dataclass
class Ran:
    command: str
    output: str


def blocks(page, language):
    """The text of the page's fenced blocks in one language."""
    return re.findall(rf"^```{language}\n(.*?)^```$", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL)


def run_page(page, folder, env=None, before=None):
    """Runs the page's commands in `folder`. The current folder and exported variables carry over between them.

    `before` maps the start of a command to a function that runs first, for what the reader does in an editor.
    """
    commands = [found for block in blocks(page, "console") for found in _COMMAND.findall(block)]
    assert commands, f"{page} has no commands"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, **(env or {}), "PWD": str(folder)}
    ran = []
    for command, shown in commands:
        for start, prepare in (before or {}).items():
            if command.startswith(start):
                prepare()
        code, output, env = _run(command, env)
        stated = re.search(r"# exits (\d+)$", command)
        assert code == (int(stated[1]) if stated else 0), f"`{command}` exited with {code}:\n{output}"
        assert _shows(output, shown), f"`{command}` printed\n{output}\nand {page} shows\n{shown}"
        ran.append(Ran(command, output))
    return ran


def _run(command, env):
    """Returns the exit code, the output, and the environment that the command leaves."""
    with tempfile.NamedTemporaryFile() as saved:
        script = f"trap 'env -0 >{saved.name}' EXIT\nset -o pipefail\n{command}\n"
        done = subprocess.run(
            ["bash", "-c", script], cwd=env["PWD"], env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        variables = os.fsdecode(saved.read()).split("\0")[:-1]
    return done.returncode, done.stdout, dict(variable.split("=", 1) for variable in variables)


def _shows(output, shown):
    """Whether the output has the shown lines in their order, whatever their spacing."""
    printed = (" ".join(line.split()) for line in output.splitlines())
    wanted = (" ".join(line.split()) for line in shown.splitlines() if line.strip() not in ("", "..."))
    patterns = (".*".join(map(re.escape, line.split("..."))) for line in wanted)
    return all(any(re.fullmatch(pattern, line) for line in printed) for pattern in patterns)
