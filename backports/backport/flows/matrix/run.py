"""Runs the cells of a matrix in parallel. A cell whose inputs all have known digests comes from the cache."""

from __future__ import annotations

import shutil
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Struct

from backport import __version__
from backport.errors import BackportError
from backport.flows.matrix import digests, sources
from backport.flows.matrix.grid import Cell, Fault, Fork, Grid, meets
from backport.flows.matrix.layout import Layout, expectation
from backport.flows.matrix.shards import Shard
from backport.flows.matrix.worker import Answer, Order, ask
from backport.formats.matrix import MatrixFork
from backport.model.fix import Fix
from backport.model.limits import cores
from backport.model.tree import File
from backport.prove.options import ProveOptions
from backport.prove.scratch import scratch_folder
from backport.prove.stage import find_python
from backport.provenance.scrub import Scrubber
from backport.provenance.signing import load_signer
from backport.system.cache import cache_folder, digest_of
from backport.system.disk import put
from backport.system.process import stop_all

T = TypeVar("T")
# A proof is a few processes, each with its own time limit. This only ends a cell that hangs outside them.
_LIMITS_PER_CELL = 10


class MatrixOptions(Struct, frozen=True):
    """`outputs` are the files that this run writes, which do not count as changes of a fork that they lie in."""

    proving: ProveOptions
    shard: Shard | None = None
    workers: int | None = None
    use_cache: bool = True
    records: Path | None = None
    key: Path | None = None
    command: tuple[str, ...] = ()
    outputs: tuple[Path, ...] = ()


def run_matrix(layout: Layout, options: MatrixOptions) -> Grid:
    find_python(options.proving)
    if options.key:
        load_signer(options.key)
    rows = options.shard.of(layout.rows) if options.shard else layout.rows
    with scratch_folder() as scratch, ThreadPoolExecutor(options.workers or cores()) as pool:
        run = _Run(layout, options, scratch, Counter(fork.name for fork, _ in rows for _ in layout.fixes))
        try:
            waiting = [[pool.submit(run.cell, fork, device, fix) for fix in layout.fixes] for fork, device in rows]
            decided = [[cell.result() for cell in row] for row in waiting]
        except BaseException:
            run.stopping = True
            pool.shutdown(wait=False, cancel_futures=True)
            stop_all()
            raise
    entries = [entry for row, cells in zip(rows, decided, strict=True) for entry in _or_faults(layout, *row, cells)]
    forks = [
        Fork(name=fork.name, source=sources.describe(fork), digest=run.pinned.get(fork.name), devices=devices)
        for fork in layout.spec.forks
        if (devices := [str(device) for other, device in layout.rows if other is fork])
    ]
    return Grid(
        fixes=[fix.label for fix in layout.fixes],
        forks=forks,
        results=[entry for entry in entries if isinstance(entry, Cell)],
        faults=[entry for entry in entries if isinstance(entry, Fault)],
        shard=str(options.shard) if options.shard else None,
        plan=digest_of(__version__, layout.rows, [fix.digest for fix in layout.fixes]),
    )


def _or_faults(layout: Layout, fork: MatrixFork, device: str, cells: list[Cell | Fault | None]) -> list[Cell | Fault]:
    """A fork without any cell would pass for having been tested."""
    message, hint = "no patch set is for this fork's engine", "Check that an adapter recognises it, or set `adapter`."
    faults = [Fault(fork=fork.name, device=device, fix=fix.label, message=message, hint=hint) for fix in layout.fixes]
    return [cell for cell in cells if cell] or [*faults]


class _Run:
    """`remaining` counts each fork's undecided cells, so that its files go as soon as they are done with."""

    def __init__(self, layout: Layout, options: MatrixOptions, scratch: Path, remaining: Counter[str]) -> None:
        self.layout = layout
        self.options = options
        self.scratch = scratch
        self.remaining = remaining
        self.total = remaining.total()
        self.pinned: dict[str, str] = {}
        self.stopping = False
        self.cache = cache_folder("matrix")
        self.shared = digests.shared_digest(layout, scratch)
        self._turn = threading.Lock()
        self._done: dict[tuple[str, ...], Future[Any]] = {}

    def cell(self, fork: MatrixFork, device: str, fix: Fix) -> Cell | Fault | None:
        try:
            answer, cached = self._answer(fork, device, fix)
        except (BackportError, OSError) as error:
            answer, cached = Answer(fault=str(error), hint=getattr(error, "hint", None)), False
        entry = self._entry(fork, device, fix, answer, cached)
        with self._turn:
            self.remaining[fork.name] -= 1
            is_last, done = not self.remaining[fork.name], self.total - self.remaining.total()
            if entry and not cached and not self.stopping:
                outcome = entry.outcome if isinstance(entry, Cell) else "fault"
                self.options.proving.progress(f"[{done}/{self.total}] {fix.label} on {fork.name}: {outcome}")
        if is_last:
            shutil.rmtree(self._place(fork), ignore_errors=True)
        return entry

    def _entry(self, fork: MatrixFork, device: str, fix: Fix, answer: Answer, cached: bool) -> Cell | Fault | None:
        expected = expectation(fork, fix)
        if answer.result:
            fields, ok = msgspec.structs.asdict(answer.result), meets(answer.result, expected)
            fields |= {"fork": fork.name, "device": device, "expected": expected}
            return Cell(**fields, ok=ok, cached=cached, seconds=answer.seconds)
        if not answer.fault and not expected:
            return None
        clean = Scrubber(self.layout.home).text
        message = clean(answer.fault or f"this fix is for the engine `{fix.spec.engine}`, and the fork is not of it")
        hint = answer.hint and clean(answer.hint)
        return Fault(fork=fork.name, device=device, fix=fix.label, message=message, hint=hint, expected=expected)

    def _answer(self, fork: MatrixFork, device: str, fix: Fix) -> tuple[Answer, bool]:
        layout, options, python = self.layout, self.options, self._python(fork)
        outputs = [*options.outputs, self.cache.parent, self.scratch, *filter(None, [options.records])]
        pinned = self.pinned[fork.name] = self._once(
            ("pin", fork.name), lambda: sources.pin(fork, layout.home, outputs)
        )
        interpreter = self._once((python, device), lambda: digests.interpreter_digest(python, device, self.scratch))
        patch_set = self._once(("fix", fix.label), lambda: digests.fix_digest(layout, fix))
        entry = self.cache / digest_of(
            self.shared, pinned, fork.adapter, interpreter, options.proving.env, device, patch_set
        )
        # A record says that a proof ran at its time, so it is never made from an earlier one.
        if options.use_cache and not options.records:
            with suppress(OSError, msgspec.DecodeError):
                return msgspec.json.decode(entry.read_bytes(), type=Answer), True

        answer = self._compute(fork, pinned, device, fix, python)
        if not answer.fault and not (answer.result and (answer.result.proof == "error" or answer.result.record)):
            with suppress(OSError):  # A cache that cannot be written only costs time.
                put(entry, File(msgspec.json.encode(answer)))
        return answer, False

    def _compute(self, fork: MatrixFork, pinned: str, device: str, fix: Fix, python: str) -> Answer:
        layout, options, place = self.layout, self.options, self._place(fork)

        def progress(message: str) -> None:
            if self.stopping:
                raise BackportError("interrupted")
            options.proving.progress(f"{fork.name}: {message}")

        folder = self._once(("files", fork.name), lambda: sources.obtain(fork, pinned, layout.home, place, progress))
        order = Order(
            fork=str(folder),
            fix=str(fix.folder),
            patches=[str(folder) for folder in layout.library.folders],
            adapters=[str(folder) for folder in layout.adapters],
            adapter=fork.adapter,
            python=python,
            device=device,
            timeout=options.proving.timeout,
            env=options.proving.env and not fork.python,
            records=str(options.records.absolute() / fork.name) if options.records else None,
            key=str(options.key.absolute()) if options.key else None,
            command=options.command,
        )
        limit = max(options.proving.time_limit, (fix.spec.regression and fix.spec.regression.timeout) or 0)
        return Answer(fault="interrupted") if self.stopping else ask(order, self.scratch, _LIMITS_PER_CELL * limit)

    def _place(self, fork: MatrixFork) -> Path:
        return self.scratch / "forks" / fork.name

    def _python(self, fork: MatrixFork) -> str:
        if not fork.python:
            return find_python(self.options.proving)
        beside = self.layout.home / Path(fork.python).expanduser()
        return find_python(ProveOptions(python=beside if beside.exists() else fork.python))

    def _once(self, key: tuple[str, ...], compute: Callable[[], T]) -> T:
        """The first cell to ask does the work. The others wait, and get its value or its error."""
        mine: Future[T] = Future()
        first = self._done.setdefault(key, mine)
        if first is mine:
            try:
                mine.set_result(compute())
            except Exception as error:
                mine.set_exception(error)
        return cast(T, first.result())
