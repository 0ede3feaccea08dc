"""What the harness tells the tool: one JSON object a line, written at once, so that a crash loses nothing."""

from __future__ import annotations

import json
import os
import traceback
from pathlib import Path

from backport_harness.ledger import LEDGER


class Report:
    """With no path, as in a run by hand, nothing is written."""

    def __init__(self, path: str | None) -> None:
        self.path = path

    def emit(self, event: str, **fields: object) -> None:
        if self.path:
            with Path(self.path).open("a", encoding="utf-8") as stream:
                stream.write(json.dumps({"event": event, **fields}) + "\n")

    def end(self, value: object = None) -> None:
        self.emit("end", value=value, **LEDGER.as_json())

    def abandon(self, value: object = None) -> None:
        """End the process at once, if the tool runs it. In a spoilt CUDA context, freeing a tensor may abort."""
        if self.path:
            self.end(value)
            os._exit(1)


def describe_error(error: BaseException) -> str:
    """The type and the message, and the place unless a failed assertion or import speaks for itself."""
    text = f"{type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    if frames and not (isinstance(error, AssertionError | ImportError) and str(error)):
        text += f" ({frames[-1].filename}:{frames[-1].lineno})"
    return text
