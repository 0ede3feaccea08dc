"""What a BOM or a VEX document calls the fork."""

from __future__ import annotations

import re
from collections.abc import Collection
from urllib.parse import quote, unquote

from msgspec import Struct

from backport.errors import InputError
from backport.model.tree import Tree
from backport.provenance.origin import public_url
from backport.read.target import Target

_PURL = re.compile(r"pkg:[a-z][a-z0-9.+-]*/(?:[^\s@?#]+/)?([^\s/@?#]+)(?:@([^\s?#]+))?(?:[?#]\S*)?")
_METADATA = re.compile(r"[^/]+\.dist-info/METADATA|PKG-INFO")


class Product(Struct, frozen=True):
    """`ancestor` is the release that a plain folder was before it was patched."""

    name: str
    version: str | None
    purl: str
    ancestor: Product | None = None


def parse_product(purl: str) -> Product:
    found = _PURL.fullmatch(purl)
    if not found:
        raise InputError("this is not a package URL", where=purl, hint="One looks like pkg:pypi/my-fork@1.2.0.")
    return Product(unquote(found[1]), unquote(found[2]) if found[2] else None, purl)


def identify(target: Target, packages: Collection[str]) -> Product:
    """A patched release must not go by the release's own name: a scanner would clear every unpatched copy too."""
    release = _release(target.tree, packages)
    if target.git:
        remote = public_url(target.git.attempt("config", "--get", "remote.origin.url").out.decode().strip()) or ""
        if found := re.fullmatch(r"https://github\.com/([\w.-]+)/([\w.-]+)", remote):
            return Product(found[2], target.head, _purl(f"github/{found[1].lower()}", found[2], target.head), release)
        name = remote.rpartition("/")[2] or (release.name if release else target.folder.name)
        return Product(name, target.head, _purl("generic", name, target.head), release)
    if release:
        version = f"{release.version}{'.' if '+' in (release.version or '') else '+'}backport"
        return Product(release.name, version, _purl("pypi", release.name, version), release)
    return Product(target.folder.name, None, _purl("generic", target.folder.name, None))


def _release(tree: Tree, packages: Collection[str]) -> Product | None:
    """Among several installed distributions, the one that holds the patched packages."""
    paths = [path for path in tree.paths() if _METADATA.fullmatch(path)]
    if len(paths) > 1:
        starts = tuple(f"{package}/".encode() for package in packages)
        listings = ((path, tree.read(path.replace("/METADATA", "/RECORD"))) for path in paths)
        paths = [path for path, file in listings if file and any(row.startswith(starts) for row in file.data.split())]
    file = tree.read(paths[0]) if len(paths) == 1 else None
    text = file.data.decode(errors="replace") if file else ""
    name, version = (re.search(rf"^{field}: *(\S+)", text, re.MULTILINE) for field in ("Name", "Version"))
    if not name or not version:
        return None
    return Product(name[1], version[1], _purl("pypi", name[1].replace("_", "-"), version[1]))


def _purl(kind: str, name: str, version: str | None) -> str:
    at = f"@{quote(version, safe='')}" if version else ""
    return f"pkg:{kind}/{quote(name.lower(), safe='', errors='replace')}{at}"
