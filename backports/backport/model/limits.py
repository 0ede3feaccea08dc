"""The stated limits on input. Each is far above real use, and gives a quick refusal instead of an exhausted machine."""

from __future__ import annotations

import os

from backport.errors import InputError

MAX_PATCH_BYTES = 64 << 20
MAX_PATCH_LINES = 1_000_000
MAX_PATCH_FILES = 50_000
MAX_FILE_BYTES = 128 << 20
MAX_PATH_BYTES = 2048
MAX_PATH_DEPTH = 100
MAX_NAME_BYTES = 255

MAX_INDEX_PAGE_BYTES = 64 << 20
MAX_DOWNLOAD_BYTES = 4 << 30
MAX_ARCHIVE_BYTES = 16 << 30
MAX_ARCHIVE_MEMBERS = 200_000
MAX_ARCHIVE_RATIO = 200


def check_size(size: int, limit: int, where: str) -> None:
    if size > limit:
        raise InputError(f"is larger than the limit of {limit >> 20:,} MiB", where=where)


def cores() -> int:
    """How many this process may use, which in a container can be fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
