"""The tool's side of the interpreter that forks for each run of tests.

Importing torch and the like takes longer than most tests. So that interpreter imports installed modules once, and
serves both sides of a proof and then the next fix. Each run is a process of its own, and leaves nothing in it.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from backport.prove.scratch import scratch_folder
from backport.prove.stage import WORKER, Session, Stage, lay_out_packages, process_variables
from backport.system import standby
from backport.system.cache import digest_of
from backport.system.process import SUPERVISOR, Conversation, Finished, converse, read_end


class Run(Struct, frozen=True):
    """A job of the harness, in `folder`. A test that takes longer than a `test_limit` fails, and the others go on."""

    job: str
    fields: Mapping[str, object]
    folder: Path
    env: Mapping[str, str]
    test_limit: float | None = None


class WarmInterpreter:
    """`env` holds the variables that every run shares. It never imports one of the tree's `own` top-level modules."""

    def __init__(self, python: str, env: Mapping[str, str], own: Collection[str]) -> None:
        self._python = python
        self._env = env
        self._own = sorted(own)
        self._running = contextlib.ExitStack()
        self._conversation: Conversation | None = None
        self._is_preloading = False

    def close(self) -> None:
        self._conversation, self._is_preloading = None, False
        self._running.close()

    def preload(self, stage: Stage, modules: Sequence[str]) -> None:
        """Starts to import these modules, and returns at once."""
        self._finish_preload(stage)
        self._started().tell(json.dumps({"preload": modules, "own": self._own}))
        self._is_preloading = True

    def run(self, stage: Stage, *runs: Run) -> list[Session]:
        """Runs them side by side."""
        self._finish_preload(stage)
        orders = [_order(stage, run) for run in runs]
        conversation = self._started()
        conversation.tell(json.dumps({"runs": orders}))
        answer = conversation.hear()
        if answer is None:
            endings = [Finished(1, conversation.errors.encode())] * len(runs)
            self.close()
        else:
            endings = [_ending(order, code) for order, code in zip(orders, json.loads(answer), strict=True)]
        return [
            stage.read_session(Path(str(order["report"])), ending, test_limit=run.test_limit)
            for run, order, ending in zip(runs, orders, endings, strict=True)
        ]

    def _finish_preload(self, stage: Stage) -> None:
        """After an import that hangs or crashes, the runs start cold."""
        if self._is_preloading and self._started().hear(stage.options.time_limit) is None:
            self.close()
        self._is_preloading = False

    def _started(self) -> Conversation:
        if self._conversation is None:
            folder = self._running.enter_context(scratch_folder())
            lay_out_packages(folder)
            command = [self._python, "-m", WORKER, "--serve", str(SUPERVISOR)]
            started = converse(command, cwd=folder / "lib", env=process_variables(folder, self._env))
            self._conversation = self._running.enter_context(started)
        return self._conversation


@contextlib.contextmanager
def warm_interpreter(stage: Stage, env: Mapping[str, str], own: Collection[str] | None) -> Iterator[WarmInterpreter]:
    """The one that the last proof left, if it was for the same. Without `own`, it is for runs that preload nothing."""
    key = digest_of(stage.python, sorted(env.items()), None if own is None else sorted(own))
    kept = standby.take(key)
    interpreter = kept if isinstance(kept, WarmInterpreter) else WarmInterpreter(stage.python, env, own or ())
    try:
        yield interpreter
    except BaseException:
        interpreter.close()
        raise
    standby.put_back(key, interpreter)


def _order(stage: Stage, run: Run) -> dict[str, object]:
    job, report = stage.write_job(run.job, run.fields)
    output = job.with_name("output")
    output.touch()
    return {
        "job": str(job),
        "report": str(report),
        "output": str(output),
        "folder": str(run.folder),
        "env": {**stage.variables(run.env), "PWD": str(run.folder)},
        "step_limit": stage.options.time_limit,
        "test_limit": run.test_limit or stage.options.time_limit,
        "allow_for_load": not stage.options.timeout,
    }


def _ending(order: Mapping[str, object], code: int | None) -> Finished:
    with Path(str(order["output"])).open("rb") as stream:
        return Finished(code or 0, read_end(stream), timed_out=code is None)
