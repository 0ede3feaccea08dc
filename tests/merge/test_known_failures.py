"""Merges that come out worse than a maintainer's, each with today's result beside the wanted one.

A case fails when its result changes, for better or worse. Move one that is repaired to the tests of its rule.
"""

from typing import NamedTuple

import pytest

from support.merges import edited, merge

STOPS = None


class Failure(NamedTuple):
    """The other fields are replacements: `fix` and `fork` in `base`, and the two results in the fork."""

    base: str
    fix: tuple[str, ...]
    fork: tuple[str, ...]
    wanted: tuple[str, ...]
    today: tuple[str, ...] | None


FAILURES = {
    "the fork's own code repeats the fault in other words": Failure(
        "def close(pool):\n    pool.flush()\n    free(pool.buffer)\n",
        fix=("buffer)\n", "buffer)\n    pool.buffer = None\n"),
        fork=("def close", "def abort(job):\n    free(job.scratch)\n\n\ndef close"),
        wanted=("buffer)\n", "buffer)\n    pool.buffer = None\n", "scratch)\n", "scratch)\n    job.scratch = None\n"),
        today=("buffer)\n", "buffer)\n    pool.buffer = None\n"),
    ),
    "a new line counts in a unit that the fork changed": Failure(
        "def wait(job):\n    limit = 5\n    job.start()\n    job.poll()\n    return job\n",
        fix=("    return", "    time.sleep(limit)\n    return"),
        fork=("limit = 5", "limit = 5000  # Milliseconds."),
        wanted=("    return", "    time.sleep(limit / 1000)\n    return"),
        today=("    return", "    time.sleep(limit)\n    return"),
    ),
    "both sides add a call that has nothing to do with the other": Failure(
        "def stop(job):\n    job.halt()\n    return job\n",
        fix=("    return", "    release_lock()\n    return"),
        fork=("    return", "    count_stop()\n    return"),
        wanted=("    return", "    release_lock()\n    return"),
        today=STOPS,
    ),
    "the fix edits an annotation that the fork lacks": Failure(
        "def fail(error: Exception):\n    report(error)\n    log(error, 1)\n",
        fix=("Exception", "BaseException", "error, 1", "error, 2"),
        fork=(": Exception", ""),
        wanted=("error, 1", "error, 2"),
        today=STOPS,
    ),
    "the fix wraps a value that the fork gets in another way": Failure(
        "def tokens(request):\n    ids = request.ids\n    return ids\n",
        fix=("request.ids", "clip(request.ids)"),
        fork=("request.ids", "request.get_ids()"),
        wanted=("request.get_ids()", "clip(request.get_ids())"),
        today=STOPS,
    ),
}


@pytest.mark.parametrize("case", FAILURES.values(), ids=FAILURES)
def test_the_result_is_still_todays(case):
    fork = edited(case.base, *case.fork)
    merged = merge(case.base, edited(case.base, *case.fix), fork)
    result = STOPS if merged.conflicts else merged.files["ops.py"].data.decode()
    assert result != edited(fork, *case.wanted), "this failure is repaired"
    assert result == (case.today and edited(fork, *case.today))
