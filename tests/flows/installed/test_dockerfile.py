"""The example Dockerfile's commands and the manual's, with a real pip in a virtual environment."""

import os
import shutil
import subprocess
import sys
import venv

from backport.prove.stage import package_folder
from support.walkthrough import DOCS, blocks, run_page
from support.wheels import build_wheel

PAGE = "walkthroughs/dockerfile.md"
EXAMPLE = DOCS.parent / "examples/dockerfile"
RELEASE = {
    "engine/__init__.py": "",
    "engine/window.py": "def window(count, size):\n    last = count\n    return range(last)\n",
    "engine/pages.py": "def pages(tokens):\n    return tokens // 16\n",
}


def build_tool_wheel(folder):
    """A wheel that leads to the code under test and its dependencies, so that no index is needed."""
    roots = [str(package_folder(name).parent) for name in ("backport", "backport_kernels")]
    roots += [entry for entry in sys.path if entry.endswith("-packages")]
    files = {
        "tool.pth": "\n".join(roots),
        "backport_toolkit-0.dist-info/entry_points.txt": "[console_scripts]\nbackport = backport.cli.main:main\n",
    }
    build_wheel(folder, "backport_toolkit", "0", files)


def build_image(context, env):
    """Follows the Dockerfile's instructions. `env` has the build arguments that are given."""
    for line in (context / "Dockerfile").read_text().replace("\\\n", "").splitlines():
        instruction, _, rest = line.partition(" ")
        if instruction == "ARG":
            name, _, default = rest.partition("=")
            env = {name: default} | env
        elif instruction == "COPY":
            subprocess.run(["sh", "-c", f'mkdir -p "$FIXES" && cp -r {rest}'], cwd=context, env=env, check=True)
        elif instruction == "RUN":
            subprocess.run(["sh", "-c", rest], cwd=context, env=env, check=True)
        else:
            assert instruction in ("", "#", "FROM")


def test_the_page_shows_the_example():
    assert blocks(PAGE, "dockerfile") == [(EXAMPLE / "Dockerfile").read_text()]


def test_the_dockerfile_and_the_walkthrough_run(tmp_path):
    context, image = shutil.copytree(EXAMPLE, tmp_path / "context"), tmp_path / "image"
    fixed = RELEASE["engine/window.py"].replace("= count", "= min(count, size)")
    first = build_wheel(context, "engine", "1.0", RELEASE)
    build_wheel(context, "engine", "1.1", RELEASE | {"engine/window.py": fixed})
    build_tool_wheel(context)
    venv.create(image, with_pip=True, symlinks=True)
    env = {
        **os.environ,
        "PATH": os.pathsep.join(map(str, [image / "bin", tmp_path / "fixes/tool/bin", os.environ["PATH"]])),
        "FIXES": str(tmp_path / "fixes"),
        "PYTHONPATH": "",
        "PIP_NO_INDEX": "1",
    }
    subprocess.run(["pip", "install", "--quiet", first], env=env, check=True)

    build_image(context, env)
    program = "from engine import pages, window; print(pages.pages(17), len(window.window(9, 4)))"
    assert subprocess.check_output(["python3", "-c", program], env=env, text=True) == "2 4\n"
    run_page(PAGE, context, env)
