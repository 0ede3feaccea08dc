"""The rows of speed.py for single commands on real code."""

from __future__ import annotations

import json
import shutil
import sys
from pathlib import Path

from measure import BACKPORT, Cost, Row, measure, median
from replay_cases import listed
from replay_tools import Bench


def show_help(folder: Path) -> list[Row]:
    runs = [(measure(BACKPORT, "--help"), measure(sys.executable, "-c", "import click")) for _ in range(11)]
    ours, theirs = map(median, zip(*runs, strict=True))
    return [Row("`--help`", ours, "`import click`", theirs)]


def on_a_release(folder: Path) -> list[Row]:
    """On vLLM 0.29.0 as a plain folder, beside the imports that each command cannot avoid."""
    release, tree = folder / "release", folder / "tree"
    measure(BACKPORT, "fetch", "pypi:vllm==0.29.0", release)
    libraries = "import click, msgspec, yaml, tree_sitter"
    runs = []
    for _ in range(3):
        shutil.copytree(release, tree)
        commands: list[list[object]] = [
            [BACKPORT, "status", "qsa-clamp", "-C", tree],
            [sys.executable, "-c", libraries],
            [BACKPORT, "apply", "qsa-clamp", "--require-proof", "-C", tree],
            [sys.executable, "-c", "import torch, triton, pytest"],
        ]
        runs.append([measure(*command) for command in commands])
        shutil.rmtree(tree)
    status, small_imports, proof, large_imports = map(median, zip(*runs, strict=True))
    return [
        Row("`status qsa-clamp`", status, f"`{libraries}`", small_imports),
        Row("`apply qsa-clamp`, with its proof", proof, "`import torch, triton, pytest`", large_imports),
    ]


def hard_cases(folder: Path, clones: Path, cases: Path, earlier: str, every: int) -> list[Row]:
    """Backports on which `git cherry-pick` conflicts. The two releases take turns at going first."""
    sets = [json.loads(line)["set"] for line in cases.read_text().splitlines()]
    hard = [case for case, kind in zip(listed(cases, clones), sets, strict=True) if kind == "hard"][::every]
    costs: list[list[Cost]] = [[], []]
    for number, case in enumerate(hard):
        (folder / str(number)).mkdir()
        bench = Bench(case, folder / str(number))
        for side in (number % 2, 1 - number % 2):
            attempt = bench.backport(python=(sys.executable, earlier)[side], branch=f"side-{side}")
            if attempt.status == "crashed":
                raise SystemExit(f"{case.name} crashed in {('this', 'the earlier')[side]} release")
            costs[side].append(Cost(attempt.wall, attempt.megabytes))
    ours, theirs = map(median, costs)
    return [Row(f"`apply`, the median of {len(hard)} hard backports", ours, "The earlier release", theirs)]
