"""Finds the files of a release on simple indexes (PEP 503 and 691) and in find-links places."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, unquote, urljoin, urlsplit

import msgspec
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from backport.errors import EnvironmentFault
from backport.model import limits
from backport.model.values import replace
from backport.release.transport import Transport
from backport.system.http import HttpFault, without_secrets

if TYPE_CHECKING:
    import httpx

_JSON = "application/vnd.pypi.simple.v1+json"
_ACCEPT = f"{_JSON}, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"
_SDIST_ENDINGS = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")


class Link(msgspec.Struct):
    """`rank` counts the places that are asked before the one that offers this file."""

    filename: str
    url: str
    hashes: dict[str, str] = {}
    yanked: bool | str | None = False
    rank: int = 0

    @property
    def path(self) -> Path | None:
        return local_path(self.url)


class _Page(msgspec.Struct):
    files: list[Link]


@dataclass
class Offer:
    """All files of one project by version, and the faults of the places that could not be asked, in their order."""

    versions: dict[Version, list[Link]] = field(default_factory=dict)
    faults: list[EnvironmentFault] = field(default_factory=list)
    first_failed_rank: int | None = None

    def files(self, version: Version) -> list[Link]:
        """Best first. An earlier place wins, because a fork's private wheel often has upstream's name and version.

        As in pip, `==1.0` also takes `1.0.0+cpu`; here only if that place has no plain 1.0.
        """
        ranked = [
            ((not link.yanked, -link.rank, other == version, _preference(link)), link)
            for other, links in self.versions.items()
            if version in (other, Version(other.public))
            for link in links
        ]
        return [link for _, link in sorted(ranked, key=lambda pair: pair[0], reverse=True)]

    def may_be_outranked(self, link: Link) -> bool:
        """Whether a place that failed would have been taken first, if it has this release."""
        return self.first_failed_rank is not None and self.first_failed_rank < link.rank


def find_offer(name: str, transport: Transport) -> Offer:
    settings, offer = transport.settings, Offer()
    places = (*settings.find_links, *(f"{index.rstrip('/')}/{name}/" for index in settings.indexes()))
    for rank, place in enumerate(places):
        try:
            for link in _links(place, transport):
                if version := version_of(link.filename, name):
                    offer.versions.setdefault(version, []).append(replace(link, rank=rank))
        except EnvironmentFault as fault:
            if isinstance(fault, HttpFault) and fault.status == 404:
                continue
            if not offer.faults:
                offer.first_failed_rank = rank
            offer.faults.append(fault)
    return offer


def local_path(place: str) -> Path | None:
    parts = urlsplit(place)
    if parts.scheme == "file":
        return Path(unquote(parts.path))
    return None if parts.scheme else Path(place).expanduser()


def version_of(filename: str, name: str) -> Version | None:
    try:
        if filename.endswith(".whl"):
            project, version, _, _ = parse_wheel_filename(filename)
            return version if project == name else None
        ending = next(filter(filename.endswith, _SDIST_ENDINGS), None)
        stem, _, number = filename.removesuffix(ending or "").rpartition("-")
        return Version(number) if ending and canonicalize_name(stem) == name else None
    except ValueError:
        return None


def _preference(link: Link) -> tuple[object, ...]:
    """The same file on every machine, so that digests agree. Any wheel has the sources, and engines run on Linux."""
    name, is_wheel = link.filename, link.filename.endswith(".whl")
    build = parse_wheel_filename(name)[2] if is_wheel else ()
    platform = (name.endswith("-any.whl"), "linux" in name, "x86_64" in name, "manylinux" in name)
    return is_wheel, platform, build, name, link.path is not None


def _links(place: str, transport: Transport) -> Iterator[Link]:
    path = local_path(place)
    if place.endswith((".whl", *_SDIST_ENDINGS)):
        yield _link(path.absolute().as_uri() if path else place)
    elif not path:
        # A server may not send us to this machine's files.
        links = transport.get(place, _read_page, {"Accept": _ACCEPT})
        yield from (link for link in links if link.url.startswith(("http://", "https://")))
    else:
        page = (path / "index.html" if path.is_dir() else path).absolute()
        if page.is_file():
            yield from _Anchors(page.as_uri(), page.read_bytes()).links
        if path.is_dir():
            yield from (_link(child.absolute().as_uri()) for child in path.iterdir())


def _read_page(response: httpx.Response) -> list[Link]:
    url, data = str(response.url), bytearray()
    where = without_secrets(url)
    for chunk in response.iter_bytes():
        data += chunk
        limits.check_size(len(data), limits.MAX_INDEX_PAGE_BYTES, where)
    try:
        if not response.headers.get("Content-Type", "").lower().startswith(_JSON):
            return _Anchors(url, bytes(data)).links
        links = msgspec.json.decode(data, type=_Page).files
        return [replace(link, url=urljoin(url, link.url)) for link in links]
    except (msgspec.DecodeError, ValueError) as error:
        raise EnvironmentFault(f"is not a page of a package index: {error}", where=where) from error


def _link(url: str, yanked: bool = False) -> Link:
    parts = urlsplit(url)
    return Link(unquote(parts.path).rpartition("/")[2], url, dict(parse_qsl(parts.fragment)), yanked)


class _Anchors(HTMLParser):
    def __init__(self, url: str, page: bytes) -> None:
        super().__init__()
        self.url = url
        self.links: list[Link] = []
        self.feed(page.decode(errors="replace"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = dict(attrs)
        if tag == "base":
            self.url = urljoin(self.url, values.get("href"))
        elif tag == "a" and values.get("href"):
            self.links.append(_link(urljoin(self.url, values["href"]), "data-yanked" in values))
