"""Finds the files of a release on simple indexes (PEP 503 and 691) and in find-links places."""

from __future__ import annotations

import http.client
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urljoin, urlsplit

import msgspec
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from backport.errors import EnvironmentFault
from backport.model import limits
from backport.release.transport import NotFound, Transport, without_secrets

_JSON = "application/vnd.pypi.simple.v1+json"
_ACCEPT = f"{_JSON}, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"
_SDIST_ENDINGS = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")


class Link(msgspec.Struct):
    filename: str
    url: str
    hashes: dict[str, str] = {}
    yanked: bool | str | None = False

    @property
    def path(self) -> Path | None:
        return local_path(self.url)


class _Page(msgspec.Struct):
    files: list[Link]


@dataclass
class Offer:
    """All files of one project by version, and the faults of the places that could not be asked."""

    versions: dict[Version, list[Link]] = field(default_factory=dict)
    faults: list[EnvironmentFault] = field(default_factory=list)

    def files(self, version: Version) -> list[Link]:
        """Best first. As in pip, `==1.0` also takes `1.0+cpu`; here only if there is no plain 1.0."""
        variants = [link for other, links in self.versions.items() if other.public == str(version) for link in links]
        return sorted(self.versions.get(version) or variants, key=_preference, reverse=True)


def find_offer(name: str, transport: Transport) -> Offer:
    settings, offer = transport.settings, Offer()
    for place in (*settings.find_links, *(f"{index.rstrip('/')}/{name}/" for index in settings.indexes())):
        try:
            for link in _links(place, transport):
                if version := _version(link.filename, name):
                    offer.versions.setdefault(version, []).append(link)
        except NotFound:
            continue
        except EnvironmentFault as fault:
            offer.faults.append(fault)
    return offer


def local_path(place: str) -> Path | None:
    parts = urlsplit(place)
    if parts.scheme == "file":
        return Path(unquote(parts.path))
    return None if parts.scheme else Path(place).expanduser()


def _version(filename: str, name: str) -> Version | None:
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
    return not link.yanked, is_wheel, platform, build, name, link.path is not None


def _links(place: str, transport: Transport) -> Iterator[Link]:
    path = local_path(place)
    if place.endswith((".whl", *_SDIST_ENDINGS)):
        yield _link(path.absolute().as_uri() if path else place)
    elif not path:
        # A server may not send us to this machine's files.
        links = transport.get(place, _read_page, _ACCEPT)
        yield from (link for link in links if link.url.startswith(("http://", "https://")))
    else:
        page = (path / "index.html" if path.is_dir() else path).absolute()
        if page.is_file():
            yield from _Anchors(page.as_uri(), page.read_bytes()).links
        if path.is_dir():
            yield from (_link(child.absolute().as_uri()) for child in path.iterdir())


def _read_page(response: http.client.HTTPResponse) -> list[Link]:
    data, where = response.read(limits.MAX_INDEX_PAGE_BYTES + 1), without_secrets(response.url)
    limits.check_size(len(data), limits.MAX_INDEX_PAGE_BYTES, where)
    if response.length:
        raise ConnectionError("the connection closed early")
    try:
        if response.headers.get_content_type() != _JSON:
            return _Anchors(response.url, data).links
        links = msgspec.json.decode(data, type=_Page).files
        return [msgspec.structs.replace(link, url=urljoin(response.url, link.url)) for link in links]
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
