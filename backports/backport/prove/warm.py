"""The tool's side of the interpreter that forks for each run of a fork's tests.

Importing torch and the like takes longer than most tests. So that interpreter imports, once, the installed modules
that the last such tests needed.
"""

from __future__ import annotations

import contextlib
import json
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from backport.prove.events import Imported
from backport.prove.stage import Session, Stage
from backport.system.cache import cache_folder, digest_of
from backport.system.process import SUPERVISOR, Conversation, Finished, converse, read_end

MODULE = "backport_harness.suite"


class WarmInterpreter:
    """`env` holds the variables that every run shares. `project` names the tree's packages."""

    def __init__(self, stage: Stage, env: Mapping[str, str], project: Collection[str]) -> None:
        self._stage = stage
        self._env = env
        self._running = contextlib.ExitStack()
        self._conversation: Conversation | None = None
        self._memo = cache_folder("imports") / digest_of(sorted(project))
        self._wanted = self._memo.read_text().split() if self._memo.is_file() else []
        self._preloads_left = 2

    def close(self) -> None:
        self._conversation = None
        self._running.close()

    def preload(self, own: Collection[str]) -> None:
        """Imports what the last run imported, never one of the tree's `own` top-level modules.

        It does so before the first two runs only, so that green and the red run after it start from the same state.
        """
        if self._preloads_left:
            self._preloads_left -= 1
            order = json.dumps({"preload": self._wanted, "own": sorted(own)})
            if self._started().ask(order, self._stage.options.time_limit) is None:
                self._preloads_left = 0
                self.close()

    def run(self, fields: Mapping[str, object], folder: Path, env: Mapping[str, str], test_limit: float) -> Session:
        job, report = self._stage.write_job("suite", fields)
        output = job.with_name("output")
        output.touch()
        order = {
            "job": str(job),
            "report": str(report),
            "output": str(output),
            "folder": str(folder),
            "env": {**self._stage.variables(env), "PWD": str(folder)},
            "step_limit": self._stage.options.time_limit,
            "test_limit": test_limit,
            "allow_for_load": not self._stage.options.timeout,
        }
        conversation = self._started()
        answer = conversation.ask(json.dumps(order))
        if answer is None:
            finished = Finished(1, conversation.errors.encode())
            self.close()
        else:
            code = json.loads(answer)
            with output.open("rb") as stream:
                finished = Finished(code or 0, read_end(stream), timed_out=code is None)
        session = self._stage.read_session(report, finished, test_limit=test_limit)
        if self._preloads_left == 1 and (imported := session.all(Imported)):
            self._remember(imported[0].modules)
        return session

    def _started(self) -> Conversation:
        if self._conversation is None:
            command = [self._stage.python, "-m", MODULE, "--serve", str(SUPERVISOR)]
            started = converse(command, cwd=self._stage.new_folder(), env=self._stage.variables(self._env))
            self._conversation = self._running.enter_context(started)
        return self._conversation

    def _remember(self, modules: list[str]) -> None:
        self._wanted = modules
        with tempfile.NamedTemporaryFile("w", dir=self._memo.parent, delete=False) as draft:
            draft.write("\n".join(modules))
        Path(draft.name).replace(self._memo)
