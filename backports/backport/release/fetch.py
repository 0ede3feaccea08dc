"""From `pypi:NAME==VERSION` to a folder of sources."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from backport.errors import BackportError, EnvironmentFault, InputError
from backport.model.tree import STATE_FOLDER
from backport.model.values import replace
from backport.release.archive import keep_sources, unpack
from backport.release.download import check_digest, download
from backport.release.index import Link, Offer, find_offer, version_of
from backport.release.settings import Settings, load_settings
from backport.release.store import Release, Store
from backport.release.transport import Transport
from backport.system import yamlfile
from backport.system.http import without_secrets

RELEASE_RECORD = f"{STATE_FOLDER}/release.yaml"
Progress = Callable[[str], None]


class Wanted(Struct, frozen=True):
    name: str
    version: Version
    sha256: str | None = None

    def __str__(self) -> str:
        return f"{self.name}=={self.version}"


class _OtherDigests(InputError):
    """The indexes have this release, and not the pinned file."""


def parse_spec(spec: str, digest: str | None = None) -> Wanted:
    hint = "Write pypi:NAME==VERSION, as in pypi:vllm==0.30.0."
    found = re.fullmatch(r"pypi:\s*([A-Za-z0-9][A-Za-z0-9._-]{0,99})\s*==\s*(\S{1,100})\s*", spec)
    if not found:
        raise InputError(f"`{without_secrets(spec)}` does not name one release", hint=hint)
    sha256 = digest and digest.lower().removeprefix("sha256:")
    if sha256 is not None and not re.fullmatch("[0-9a-f]{64}", sha256):
        raise InputError(f"`{digest}` is not a SHA-256 digest", hint="That has 64 hexadecimal digits.")
    try:
        return Wanted(canonicalize_name(found[1]), Version(found[2]), sha256)
    except InvalidVersion as error:
        raise InputError(f"`{found[2]}` is not an exact version", hint=hint) from error


def fetch_release(
    spec: str, folder: Path, progress: Progress = lambda message: None, digest: str | None = None
) -> Release:
    """Unpack a release into a new or empty folder, whole or not at all, and note there which file it came from."""
    wanted, folder = parse_spec(spec, digest), Path(folder)
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError("exists and is not an empty folder", where=str(folder), hint="Name another, or remove it.")
    store = Store(wanted.name, str(wanted.version))
    with store.held():
        release = _obtain(wanted, store, progress)
    # The file's own version, which may have more zeros than the wanted one, or a local label.
    release = replace(release, version=str(version_of(release.filename, release.name)))
    progress(f"unpacking {release.files:,} files")
    _install(release, store.sources(release), folder)
    return release


def _install(release: Release, sources: Path, folder: Path) -> None:
    # An existing folder is filled and not replaced: it may be a mount point, or a shell's current folder.
    existed = folder.exists()
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".backport-fetch-", dir=folder if existed else folder.parent))
    try:
        tree = scratch / "tree"
        unpack(sources, tree)
        record = tree / RELEASE_RECORD
        record.parent.mkdir(exist_ok=True)
        record.unlink(missing_ok=True)
        record.write_text(yamlfile.dump({"format": 1, "release": release}), encoding="utf-8")
        for made in list(tree.iterdir()) if existed else [tree]:
            made.rename(folder / made.relative_to(tree))
    finally:
        shutil.rmtree(scratch)


def _obtain(wanted: Wanted, store: Store, progress: Progress) -> Release:
    """The cache answers only with the pinned file, or with the one that these same indexes gave."""
    settings = load_settings()
    origin = _origin(settings)
    if release := store.find(sha256=wanted.sha256, origin=None if wanted.sha256 else origin):
        progress(f"using {release.filename} from the cache")
        return release
    progress(f"looking for {wanted}")
    transport = Transport(settings, progress)
    offer = find_offer(wanted.name, transport)
    links = offer.files(wanted.version)
    if not links:
        raise _not_offered(wanted, offer)
    is_settled = not offer.may_be_outranked(links[0])
    if not is_settled and not wanted.sha256:
        fault = offer.faults[0]
        message = f"{fault.message}, and a later index's file of {wanted} may not be the same as this one's"
        hint = " ".join(filter(None, (fault.hint, "To take a file from any index, pin it with --sha256.")))
        raise EnvironmentFault(message, where=fault.where, hint=hint)
    try:
        release = _first_fitting(links, wanted, store, transport, progress)
    except _OtherDigests:
        if offer.faults:  # The pinned file may be on the index that failed.
            raise _not_offered(wanted, offer) from None
        raise
    is_first_choice = not wanted.sha256 or links[0].hashes.get("sha256", "").lower() == wanted.sha256
    store.remember(release, origin if is_settled and is_first_choice else None)
    return release


def _origin(settings: Settings) -> str:
    places = (settings.index or "", *settings.extra_indexes, *settings.find_links)
    # Version 0.1.0 remembered a choice among several places even while the first was down, so those are made anew.
    rule = ["first place wins"] if places[1:] else []
    return hashlib.sha256(repr([settings.no_index, *map(without_secrets, places), *rule]).encode()).hexdigest()


def _first_fitting(
    links: list[Link], wanted: Wanted, store: Store, transport: Transport, progress: Progress
) -> Release:
    if wanted.sha256:
        links = sorted(links, key=lambda link: link.hashes.get("sha256", "").lower() != wanted.sha256)
    seen = []
    for link in links:
        sha256 = link.hashes.get("sha256", "").lower()
        if not sha256 or wanted.sha256 in (None, sha256):
            if link.yanked:
                progress(f"{link.filename} was yanked from the index")
            if sha256 and (cached := store.find(sha256=sha256)):
                return cached
            archive = download(link, store.scratch, transport, progress)
            sha256, checked = check_digest(link, archive)
            if wanted.sha256 in (None, sha256):
                counts = keep_sources(archive, link.filename, store.scratch / "sources")
                release = Release(wanted.name, str(wanted.version), link.filename, sha256, checked, *counts)
                (store.scratch / "sources").replace(store.sources(release))
                return release
        seen.append(f"{link.filename} has {sha256}")
    raise _OtherDigests(f"no file of {wanted} has the digest {wanted.sha256}", hint=f"{seen[0]}.")


def _not_offered(wanted: Wanted, offer: Offer) -> BackportError:
    if offer.faults:
        fault = offer.faults[0]
        message = f"{fault.message}, and the cache has no file of {wanted} from these indexes"
        return EnvironmentFault(message, where=fault.where, hint=fault.hint)
    if not offer.versions:
        return InputError(f"the index has no package `{wanted.name}`", hint="Check the name, and `pip config list`.")
    versions = sorted(offer.versions)
    start = max(0, sum(version < wanted.version for version in versions) - 3)
    nearest = ", ".join(map(str, versions[start : start + 6]))
    return InputError(f"the index has no {wanted}", hint=f"The nearest versions are {nearest}.")
