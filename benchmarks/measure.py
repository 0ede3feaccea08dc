"""What the benchmarks share: running a command, and its time and memory."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

BACKPORT = str(Path(sys.executable).with_name("backport"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Row:
    """A line of the table in docs/performance.md."""

    name: str
    cost: Cost
    peer: str
    peer_cost: Cost


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(statistics.median(one.seconds for one in costs), statistics.median(one.megabytes for one in costs))


def measure(*command: object, cwd: Path | None = None, whole_tree: bool = False) -> Cost:
    """Memory is the largest process's peak or, with `whole_tree`, the sampled peak of all the processes together."""
    started, together = time.perf_counter(), 0
    process = subprocess.Popen(list(map(str, command)), cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while not (ended := os.wait4(process.pid, os.WNOHANG if whole_tree else 0))[0]:
        if (sample := _shared_out_kilobytes(process.pid)) > together:
            # A process can be counted twice in the moment when it starts a program, so a peak has to be seen again.
            together = max(together, min(sample, _shared_out_kilobytes(process.pid)))
        time.sleep(0.5 if time.perf_counter() - started > 2 else 0.1)  # Sampling takes time from what it measures.
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode:
        raise SystemExit(f"exit {process.returncode}: {' '.join(map(str, command))[:300]}")
    return Cost(time.perf_counter() - started, max(together, ended[2].ru_maxrss) / 1024)


def _shared_out_kilobytes(pid: int, parents_memory: str = "") -> int:
    """Linux's proportional set size, which counts a page that processes share once among them."""
    total = 0
    with suppress(OSError, IndexError):
        memory = Path(f"/proc/{pid}/smaps_rollup").read_text()
        if memory == parents_memory:  # Until it has started its program, a child runs in its parent's memory.
            return 0
        total += int(memory.split("Pss:")[1].split()[0])
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(_shared_out_kilobytes(int(child), memory) for child in children.read_text().split())
    return total


def git(folder: Path, *arguments: object) -> str:
    settings = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", "-c", "gc.auto=0")
    command = ["git", *settings, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def borrow(clone: Path, folder: Path, *options: str) -> Path:
    """A new repository that reads the clone's objects and has none of its refs."""
    objects = git(clone, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    git(clone, "init", "-q", *options, folder)
    Path(folder, git(folder, "rev-parse", "--git-path", "objects/info/alternates")).write_text(f"{objects}\n")
    git(folder, "config", "user.name", "Benchmark")
    git(folder, "config", "user.email", "benchmark@example.com")
    return folder
