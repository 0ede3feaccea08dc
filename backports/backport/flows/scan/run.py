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
from pathlib import Path

import msgspec
from msgspec import Struct

from backport.errors import EnvironmentFault
from backport.flows.matrix.shards import Shard
from backport.flows.scan.entry import Entry, Scanned
from backport.flows.scan.rank import ranked
from backport.flows.scan.reads import Content
from backport.flows.scan.span import Span, chosen, find_span, touching
from backport.flows.scan.triage import Triage, Triaged
from backport.flows.workspace import Workspace
from backport.history.edits import Commit
from backport.history.reader import UNLIMITED, Reader
from backport.model.limits import cores
from backport.model.selection import Selection
from backport.model.tree import File
from backport.model.values import replace
from backport.read.folders import tool_digest
from backport.result import AdapterChoice
from backport.system.cache import cache_folder, digest_of
from backport.system.disk import put

_SECONDS_BETWEEN_NOTES = 2
_LARGEST_CHUNK = 6
_JOBS_PER_WORKER = 128
_LIBRARIES = ("pyflakes", "rapidfuzz", "tree-sitter", "tree-sitter-cpp", "tree-sitter-cuda", "tree-sitter-python")
_Job = tuple[Commit, Triaged | None]
_triage: Triage


class ScanOptions(Struct, frozen=True):
    since: str | None = None
    until: str | None = None
    subjects: Sequence[str] = ()
    paths: Sequence[str] = ()
    workers: int | None = None
    use_cache: bool = True
    shard: Shard | None = None


def scan(workspace: Workspace, options: ScanOptions, progress: Callable[[str], None]) -> Scanned:
    reader = Reader(workspace.upstream, UNLIMITED)
    span = find_span(workspace, reader, options.since, options.until)
    commits = touching(chosen(span.commits, options.subjects), Selection(tuple(options.paths)), reader)
    commits = touching(commits, Selection(workspace.options.include, workspace.options.exclude), reader)
    if shard := options.shard:  # By the commit's id, so that the jobs agree even if upstream moves while they start.
        commits = [commit for commit in commits if int(commit.id, 16) % shard.count == shard.number - 1]
    content = Content(workspace.tree)
    store = cache_folder("scan") / _setting(workspace, span)
    kept = _load(store, reader) if options.use_cache else _Kept()
    known = kept.answers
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
        triage = Triage(workspace, reader, span, content, [commit.id for commit, _ in jobs], workers)
        jobs.sort(key=lambda job: triage.main_file(job[0]))
        try:
            for answer in _reported(_decide_all(triage, jobs, workers), len(jobs), progress):
                known[keys[answer.entry.upstream]] = answer
        finally:
            _save(store, known, reader)
    entries = [_with_decision(known[keys[commit.id]].entry, workspace) for commit in commits]
    entries = ranked(entries, {commit.id: commit.message for commit in commits}, workspace.config.focus)
    adapter = AdapterChoice(name=workspace.adapter.name, reason=workspace.adapter.reason)
    return Scanned(entries, adapter, span.fork_point, span.found_by, span.tip, reader.gaps)


def _setting(workspace: Workspace, span: Span) -> str:
    """All that every answer depends on, beside its commit and what it read of the fork."""
    adapter, options = workspace.adapter, workspace.options
    return digest_of(
        tool_digest(),
        [sys.version, *map(importlib.metadata.version, _LIBRARIES)],
        [adapter.digest, adapter.root, adapter.conventions, adapter.rules],
        [options.include, options.exclude, workspace.is_wheel],
        [span.lacking.fork_points, span.lacking.commits[-1:]],
    )


def _key(commit: Commit, workspace: Workspace) -> str:
    """Where the fork's records name the commit, they have a say in whether it is present."""
    records = workspace.records()
    is_named = any(record.origin.commit == commit.id for record in records)
    return digest_of(commit.id, [record.name for record in records]) if is_named else commit.id


class _Kept(msgspec.Struct):
    """Answers from a clone with `gaps` hold only until its `objects` change, since a fetch may have filled them."""

    answers: dict[str, Triaged] = {}
    gaps: list[str] = []
    objects: bytes = b""


def _load(store: Path, reader: Reader) -> _Kept:
    with suppress(OSError, msgspec.MsgspecError):
        kept = msgspec.msgpack.decode(store.read_bytes(), type=_Kept)
        if not kept.gaps or kept.objects == _objects(reader):
            for gap in kept.gaps:
                reader.note(gap)
            return kept
    return _Kept()


def _save(store: Path, known: dict[str, Triaged], reader: Reader) -> None:
    answers = {key: answer for key, answer in known.items() if answer.reads}
    kept = _Kept(answers, reader.gaps, _objects(reader))
    with suppress(OSError, UnicodeError):  # A cache that cannot be written only costs time.
        put(store, File(msgspec.msgpack.encode(kept)))


def _objects(reader: Reader) -> bytes:
    return reader.git.attempt("count-objects", "-v").out


def _decide_all(triage: Triage, jobs: list[_Job], workers: int) -> Iterator[Triaged]:
    """Workers are replaced after a while, since a process never hands back the memory of what it has parsed."""
    if workers == 1 and len(jobs) <= _JOBS_PER_WORKER:
        yield from (triage.decide(*job) for job in jobs)
        return
    # Forked workers share what is read here, as long as no garbage collection writes to its pages.
    global _triage
    _triage = triage
    _ = triage.content.whole
    gc.freeze()
    try:
        for start in range(0, len(jobs), workers * _JOBS_PER_WORKER):
            for answer, gaps in _in_workers(jobs[start : start + workers * _JOBS_PER_WORKER], workers):
                for gap in gaps:
                    triage.reader.note(gap)
                yield answer
    finally:
        gc.unfreeze()
        del _triage


def _in_workers(jobs: list[_Job], workers: int) -> Iterator[tuple[Triaged, list[str]]]:
    ignore = (signal.SIGINT, signal.SIG_IGN)
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), signal.signal, ignore)
    try:
        yield from pool.map(_decide, jobs, chunksize=min(len(jobs) // (8 * workers) + 1, _LARGEST_CHUNK))
    except BrokenProcessPool as error:
        raise EnvironmentFault("a worker was killed", hint="If memory ran out, use fewer with -j.") from error
    finally:
        pool.shutdown(cancel_futures=True)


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
    # One that still applies after a revert has been landed again.
    is_stopped = entry.status not in ("applies", "outdated", "present", "not-affected")
    reverted = is_stopped and any(later.kind == "reverts" for later in entry.follow_ups)
    return replace(entry, declined=next(declined, None), reverted=reverted)
