"""`python -m backport_harness`: runs a regression by hand, with pytest's own output."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from backport_harness.jobs import regression
from backport_harness.report import Report


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m backport_harness",
        description="Run a regression on a tree as it is. Other arguments go to pytest.",
        allow_abbrev=False,
    )
    parser.add_argument("--tree", required=True, type=Path, help="the fork's folder")
    parser.add_argument("--package", required=True, action="append", help="a package to load from it")
    parser.add_argument("--root", default="", help="the sub-folder in which the packages lie")
    parser.add_argument("--bridge", action="append", default=[], type=Path, help="an adapter's folder, nearest first")
    parser.add_argument("--convention", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--moved", action="append", default=[], metavar="UPSTREAM=FORK", help="a renamed module")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    given, arguments = parser.parse_known_args(words)
    settings = {
        "folder": str(given.tree.resolve()),
        "packages": given.package,
        "root": given.root,
        "bridges": [str(folder.resolve()) for folder in given.bridge],
        "conventions": dict(item.partition("=")[::2] for item in given.convention),
        "moved": dict(item.partition("=")[::2] for item in given.moved),
        "device": given.device,
    }
    return regression(Report(None), settings, arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
