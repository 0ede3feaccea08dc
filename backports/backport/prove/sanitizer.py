"""NVIDIA's compute-sanitizer: how to run a command under its memcheck, and what its log says."""

from __future__ import annotations

import os
import re
import shutil
from collections import Counter
from pathlib import Path

from msgspec import Struct

from backport.errors import EnvironmentFault

# The caching allocator carves tensors out of large blocks, so a read past a tensor's end stays inside an allocation.
ENVIRONMENT = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}

_PREFIX = "========="
_ACCESS = re.compile(r"Invalid (?:__\w+__ )?(read|write|atomic) of size (\d+)")
_PLACE = re.compile(r"at (?:0x[0-9a-f]+ in )?([^\s(]+?)(?:\(.*\))?(?:\+0x[0-9a-f]+)?(?: in (\S+:\d+))?")
_SUMMARY = re.compile(r"ERROR SUMMARY: (\d+) errors?")
_NOT_CHECKING = re.compile(
    r"Device not supported|Internal Sanitizer Error|Failed to initialize|terminated before first"
)
_NO_FINDING = ("COMPUTE-SANITIZER", "ERROR SUMMARY", "Target application returned", "Error: process didn't", "Warning")


class Findings(Struct, frozen=True):
    """`accesses` are invalid reads and writes and `others` the remaining errors, each counted and said once.

    `fault` says why the log cannot vouch for the run.
    """

    accesses: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    fault: str | None = None

    @property
    def lines(self) -> list[str]:
        return [*self.accesses, *self.others]


def find_sanitizer() -> str:
    toolkit = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda", "bin")
    if program := shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit):
        return program
    raise EnvironmentFault(
        "--sanitize needs compute-sanitizer, which is not on PATH",
        hint="It comes with the CUDA toolkit. Add its bin folder to PATH, or set CUDA_HOME.",
    )


def sanitized(command: list[str], log: Path) -> list[str]:
    # After a fault every later CUDA call fails too, and libraries probe the driver with calls that are meant to fail.
    options = ["--tool", "memcheck", "--target-processes", "all", "--report-api-errors", "no"]
    return [find_sanitizer(), *options, "--show-backtrace", "device", "--log-file", str(log), *command]


def read_log(log: Path) -> Findings:
    return parse_log(log.read_text(errors="replace") if log.is_file() else "")


def parse_log(text: str) -> Findings:
    lines = [line.removeprefix(_PREFIX).rstrip() for line in text.splitlines() if line.startswith(_PREFIX)]
    accesses: Counter[tuple[str, str, str]] = Counter()
    others: Counter[str] = Counter()
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        heading = line.strip()
        if _NOT_CHECKING.search(heading):
            return Findings(fault=f"compute-sanitizer did not check the run: {heading}")
        if not heading or line.startswith("  ") or heading.startswith(_NO_FINDING):
            continue
        if access := _ACCESS.match(heading):
            accesses[access[1], access[2], _place(following.strip())] += 1
        else:
            others[re.sub(r"\b0x[0-9a-f]+", "0x…", heading)] += 1

    totals = [int(summary[1]) for line in lines if (summary := _SUMMARY.fullmatch(line.strip()))]
    if not totals:
        return Findings(fault="compute-sanitizer's log ends without its summary")
    if (unprinted := sum(totals) - accesses.total() - others.total()) > 0:
        others["errors that the log counts and does not show"] = unprinted
    return Findings(
        tuple(f"{n} invalid {size}-byte {kind}{'s' * (n > 1)}{place}" for (kind, size, place), n in accesses.items()),
        tuple(f"{n} of: {heading}" for heading, n in others.items()),
    )


def _place(line: str) -> str:
    place = _PLACE.fullmatch(line)
    if not place:
        return ""
    return f" in {place[1]}" + (f" at {place[2].rpartition('/')[2]}" if place[2] else "")
