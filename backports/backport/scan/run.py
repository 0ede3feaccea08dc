"""Runs a scan: chooses the commits, reuses the answers that still hold, and shares out the rest among the cores."""

from __future__ import annotations

import gc
import importlib.metadata
import multiprocessing
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from backport.cache import cache_folder, digest_of
from backport.errors import EnvironmentFault
from backport.history.edits import Commit
from backport.history.reader import Reader
from backport.limits import cores
from backport.read.folders import folder_digest
from backport.result import AdapterChoice
from backport.scan.entry import Entry, Scanned
from backport.scan.reads import Content
from backport.scan.span import Span, chosen, find_span, touching
from backport.scan.triage import Triage, Triaged
from backport.selection import Selection
from backport.tree import File
from backport.workspace import Workspace
from backport.write.disk import put

_SECONDS_FOR_HISTORY = 3600
_SECONDS_BETWEEN_NOTES = 2
_LIBRARIES = ("pyflakes", "rapidfuzz", "tree-sitter", "tree-sitter-cpp", "tree-sitter-cuda", "tree-sitter-python")
_Job = tuple[Commit, Triaged | None]
_triage: Triage


@dataclass(frozen=True)
class ScanOptions:
    since: str | None = None
    until: str | None = None
    subjects: Sequence[str] = ()
    paths: Sequence[str] = ()
    workers: int | None = None
    use_cache: bool = True


def scan(workspace: Workspace, options: ScanOptions, progress: Callable[[str], None]) -> Scanned:
    reader = Reader(workspace.upstream, _SECONDS_FOR_HISTORY)
    span = find_span(workspace, reader, options.since, options.until)
    commits = touching(chosen(span.commits, options.subjects), Selection(tuple(options.paths)), reader)
    commits = touching(commits, Selection(workspace.options.include, workspace.options.exclude), reader)
    content = Content(workspace.tree)
    store = cache_folder("scan") / _setting(workspace, span)
    known = _load(store) if options.use_cache else {}
    keys = {commit.id: _key(commit, workspace) for commit in commits}
    jobs: list[_Job] = []
    for commit in commits:
        earlier = known.get(keys[commit.id])
        earlier = earlier if earlier and earlier.reads and content.still_has(earlier.reads) else None
        if earlier is None or earlier.tip != span.tip:
            jobs.append((commit, earlier))

    if jobs:
        workers = min(options.workers or cores(), len(jobs))
        progress(f"reading {len(span.lacking.commits):,} upstream commits, to triage {len(jobs):,} of them")
        triage = Triage(workspace, reader, span, content, workers)
        try:
            for answer in _reported(_decide_all(triage, jobs, workers), len(jobs), progress):
                known[keys[answer.entry.upstream]] = answer
        finally:
            if not reader.gaps:  # Fetching what is missing would change the answers.
                _save(store, known)
    entries = [_with_decision(known[keys[commit.id]].entry, workspace) for commit in commits]
    adapter = AdapterChoice(name=workspace.adapter.name, reason=workspace.adapter.reason)
    return Scanned(entries, adapter, span.fork_point, span.found_by, span.tip, reader.gaps)


def _setting(workspace: Workspace, span: Span) -> str:
    """All that every answer depends on, beside its commit and what it read of the fork."""
    adapter, options = workspace.adapter, workspace.options
    return digest_of(
        folder_digest(Path(__file__).parents[1], without=("_data",)),
        [sys.version, *map(importlib.metadata.version, _LIBRARIES)],
        [adapter.digest, adapter.root, adapter.conventions, adapter.rules],
        [options.include, options.exclude, workspace.is_wheel],
        [span.lacking.fork_points, span.lacking.commits[-1:]],
    )


def _key(commit: Commit, workspace: Workspace) -> str:
    """Where the fork's records name the commit, they have a say in whether it is present."""
    carried = workspace.carried.by_label
    is_named = any(record.origin.commit == commit.id for record in carried.values())
    return digest_of(commit.id, [record.name for record in carried.values()]) if is_named else commit.id


def _load(store: Path) -> dict[str, Triaged]:
    with suppress(OSError, msgspec.MsgspecError):
        return msgspec.msgpack.decode(store.read_bytes(), type=dict[str, Triaged])
    return {}


def _save(store: Path, known: dict[str, Triaged]) -> None:
    with suppress(OSError, UnicodeError):  # A cache that cannot be written only costs time.
        put(store, File(msgspec.msgpack.encode({key: answer for key, answer in known.items() if answer.reads})))


def _decide_all(triage: Triage, jobs: list[_Job], workers: int) -> Iterator[Triaged]:
    if workers == 1:
        yield from (triage.decide(*job) for job in jobs)
        return
    # Forked workers share the history with this process, as long as no garbage collection writes to its pages.
    global _triage
    _triage = triage
    _ = triage.content.whole
    gc.freeze()
    ignore = (signal.SIGINT, signal.SIG_IGN)
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), signal.signal, ignore)
    try:
        for answer, gaps in pool.map(_decide, jobs):
            for gap in gaps:
                triage.reader.note(gap)
            yield answer
    except BrokenProcessPool as error:
        raise EnvironmentFault("a worker was killed", hint="If memory ran out, use fewer with -j.") from error
    finally:
        pool.shutdown(cancel_futures=True)
        gc.unfreeze()
        del _triage


def _decide(job: _Job) -> tuple[Triaged, list[str]]:
    return _triage.decide(*job), _triage.reader.gaps


def _reported(answers: Iterator[Triaged], total: int, progress: Callable[[str], None]) -> Iterator[Triaged]:
    last = time.monotonic()
    for number, answer in enumerate(answers, 1):
        if time.monotonic() - last > _SECONDS_BETWEEN_NOTES:
            last = time.monotonic()
            progress(f"[{number}/{total}] {answer.entry.fix} {answer.entry.status}")
        yield answer


def _with_decision(entry: Entry, workspace: Workspace) -> Entry:
    declined = (item.because for item in workspace.config.declined if entry.upstream.startswith(item.commit))
    return replace(entry, declined=next(declined, None))
