"""Real engine releases, downloaded once and kept between test runs."""

import fcntl
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from backport.release.fetch import fetch_release

# Read at import, before conftest.py points the tool's own cache at a temporary folder.
CACHE = Path(
    os.environ.get("BACKPORT_TEST_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "backport-tests")
)


@contextmanager
def lasting_downloads():
    """Within the block, the tool finds the releases of earlier test runs in its cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BACKPORT_CACHE", str(CACHE))
        yield


def release(name, version):
    """The release's folder. It is shared, so a test must not write there."""
    folder = CACHE / "trees" / f"{name}-{version}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f"{folder.name}.lock").open("w") as lock, lasting_downloads():
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            fetch_release(f"pypi:{name}=={version}", folder)
    return folder


def copy_release(name, version, to):
    return Path(shutil.copytree(release(name, version), to, symlinks=True, dirs_exist_ok=True))
