"""Gets one file of a release, and checks it against the digests that the index states."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from backport.errors import EnvironmentFault
from backport.model import limits
from backport.release.index import Link
from backport.release.transport import Transport

if TYPE_CHECKING:
    import httpx

_ALGORITHMS = ("sha256", "sha384", "sha512", "sha224", "sha1", "md5")
_CHUNK = 1 << 20
_SECONDS_BETWEEN_REPORTS = 2


def download(link: Link, scratch: Path, transport: Transport, progress: Callable[[str], None]) -> Path:
    """A local file is used where it lies."""

    def save(response: httpx.Response) -> Path:
        total, done, reported = int(response.headers.get("Content-Length", 0)), 0, time.monotonic()
        limits.check_size(total, limits.MAX_DOWNLOAD_BYTES, link.filename)
        progress(f"downloading {link.filename}" + (f" ({total / 1e6:.1f} MB)" if total else ""))
        with (scratch / "download").open("wb") as stream:
            for chunk in response.iter_raw():  # Some servers call a .tar.gz encoded, and its digest is of these bytes.
                done += stream.write(chunk)
                limits.check_size(done, limits.MAX_DOWNLOAD_BYTES, link.filename)
                if time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
                    reported = time.monotonic()
                    progress(f"  {done / 1e6:.0f} MB" + (f", {done / total:.0%}" if total else ""))
        return scratch / "download"

    if link.path:
        progress(f"reading {link.filename}")
    return link.path or transport.get(link.url, save, {"Accept-Encoding": "identity"})


def check_digest(link: Link, location: Path) -> tuple[str, bool]:
    """The file's SHA-256, and whether the index stated a digest to check it against."""
    sha256 = file_digest(location)
    algorithm = next((name for name in _ALGORITHMS if name in link.hashes), None)
    if algorithm:
        found, stated = sha256 if algorithm == "sha256" else file_digest(location, algorithm), link.hashes[algorithm]
        if found != stated.lower():
            message = f"its {algorithm} digest is {found}, and the index states {stated}"
            raise EnvironmentFault(message, where=link.filename, hint="Try again. If it stays so, distrust the index.")
    return sha256, bool(algorithm)


def file_digest(location: Path, algorithm: str = "sha256") -> str:
    digest = hashlib.new(algorithm)
    with location.open("rb") as stream:
        while chunk := stream.read(_CHUNK):
            digest.update(chunk)
    return digest.hexdigest()
