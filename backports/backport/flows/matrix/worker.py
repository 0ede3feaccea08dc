"""Decides one cell, in a process of its own, so that no crash or hang reaches the other cells."""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path

import msgspec

from backport.errors import BackportError
from backport.prove.options import ProveOptions
from backport.prove.stage import inherited_python_path
from backport.read import patchsets
from backport.result import Result
from backport.system.process import last_lines, run_command


class Order(msgspec.Struct, kw_only=True):
    """Paths are absolute. `fix` is the folder of a patch set's version, and `key` the path of a signing key."""

    fork: str
    fix: str
    patches: list[str]
    adapters: list[str]
    adapter: str | None
    python: str
    device: str
    timeout: float | None
    env: bool = False
    records: str | None
    key: str | None
    command: tuple[str, ...]


class Answer(msgspec.Struct, kw_only=True):
    """A result, or a fault. Neither means that the fix is for another engine."""

    result: Result | None = None
    fault: str | None = None
    hint: str | None = None
    seconds: float = 0


def ask(order: Order, scratch: Path, time_limit: float) -> Answer:
    started = time.monotonic()
    finished = run_command(
        [sys.executable, "-m", __name__],
        cwd=scratch,
        timeout=time_limit,
        env={"PYTHONPATH": inherited_python_path(), "TMPDIR": str(scratch)},
        stdin=msgspec.json.encode(order),
        split=True,
    )
    if finished.timed_out:
        return Answer(fault=f"the cell did not finish in {time_limit:g} s")
    if finished.code:
        return Answer(fault=f"the cell's process ended with {finished.code}: {last_lines(finished.errors, 1)}")
    answer = msgspec.json.decode(finished.output, type=Answer)
    answer.seconds = round(time.monotonic() - started, 2)
    return answer


def _decide(order: Order) -> Result | None:
    from backport.decide.results import result_of
    from backport.flows.options import ApplyOptions
    from backport.flows.trial import run_tests
    from backport.flows.workspace import open_workspace
    from backport.prove.devices import require_device

    fix, records = patchsets.load(Path(order.fix)), Path(order.records) if order.records else None
    workspace = open_workspace(Path(order.fork), adapter=order.adapter, patches=[*map(Path, order.patches)])
    workspace.adapters = [*map(Path, order.adapters)]
    adapter = workspace.adapter_for(fix)
    if fix.spec.engine not in (None, *adapter.lineage):
        return None
    options = ProveOptions(None if order.env else order.python, order.device, timeout=order.timeout, env=order.env)
    require_device(options)
    assessment = run_tests(workspace, workspace.assess(fix), ApplyOptions(commit=False), options)
    if not records:
        return result_of(assessment)

    from backport.flows.landing import Landing
    from backport.model.tree import MemoryTree
    from backport.provenance.store import load_records

    workspace.records_folder = records
    recording = ApplyOptions(commit=False, key=order.key, command=order.command)
    landing = Landing(workspace, recording, earlier=load_records(MemoryTree({}), records))
    landing.add_verified(assessment, result_of(assessment))
    return landing.write_outside()[0]


def main() -> None:
    try:
        answer = Answer(result=_decide(msgspec.json.decode(sys.stdin.buffer.read(), type=Order)))
    except BackportError as error:
        answer = Answer(fault=str(error), hint=error.hint)
    # A file's name need not be valid Unicode, which the other side's decoder insists on.
    sys.stdout.buffer.write(json.dumps(msgspec.to_builtins(answer), ensure_ascii=False).encode(errors="replace"))


if __name__ == "__main__":
    main()
