"""Times the everyday commands on vLLM 0.29.0, each beside the import that it cannot avoid.

python benchmarks/speed.py
"""

from __future__ import annotations

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from measure import BACKPORT, measure


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        release, tree = Path(folder, "release"), Path(folder, "tree")
        measure(BACKPORT, "fetch", "pypi:vllm==0.29.0", release)
        commands: dict[str, tuple[int, list[str | Path]]] = {
            "import click": (21, [sys.executable, "-c", "import click"]),
            "backport --help": (21, [BACKPORT, "--help"]),
            "backport status qsa-clamp": (9, [BACKPORT, "status", "qsa-clamp", "-C", release]),
            "backport status": (9, [BACKPORT, "status", "-C", release]),
            "import torch, triton, pytest": (5, [sys.executable, "-c", "import torch, triton, pytest"]),
            "backport apply qsa-clamp": (5, [BACKPORT, "apply", "qsa-clamp", "--require-proof", "-C", tree]),
        }
        for name, (times, command) in commands.items():
            seconds = []
            for _ in range(times):
                if tree in command:
                    shutil.rmtree(tree, ignore_errors=True)
                    shutil.copytree(release, tree)
                seconds.append(measure(*command).seconds)
            print(f"{name:32}{statistics.median(seconds):7.3f} s, the median of {times}", flush=True)


if __name__ == "__main__":
    main()
