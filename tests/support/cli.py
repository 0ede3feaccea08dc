"""Runs the command line in this process, through its real error boundary."""

import contextlib
import io
import json
import os
from dataclasses import dataclass

from backport.cli.main import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def result(self):
        assert len(self.json["results"]) == 1, self.out
        return self.json["results"][0]


def backport(*arguments):
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main([os.fspath(argument) for argument in arguments])
    return Outcome(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
