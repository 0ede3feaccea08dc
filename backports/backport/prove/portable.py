"""Takes this machine's temporary paths out of what a run said, so that two runs of one proof read the same."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from backport.model.attempt import Attempt
from backport.model.values import replace

_SCRATCH = re.compile(r"(?:/[^\s/'\"(]+)*/backport-\w{8}/(?:lib/|tmp\w{8}/)?(?:tree/)?")
_INSTALLED = re.compile(r"(?:/[^\s/'\"(]+)+/(?:site-packages|dist-packages|lib/python3\.\d+)/")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def portable(text: str, folders: Iterable[Path | None] = ()) -> str:
    for folder in folders:
        if folder and folder.name:
            text = text.replace(f"{folder}/", "")
    return _INSTALLED.sub("", _SCRATCH.sub("", _COLOUR.sub("", text)))


def make_portable(attempt: Attempt, folder: Path | None) -> None:
    attempt.fault = attempt.fault and portable(attempt.fault, [folder])
    attempt.cases = [
        replace(case, message=portable(case.message[:4000], [folder]), signature=portable(case.signature, [folder]))
        for case in attempt.cases
    ]
