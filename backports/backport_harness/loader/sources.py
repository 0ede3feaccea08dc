"""Finds the source of a module in a tree with an overlay."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass
from pathlib import Path

from backport_harness.settings import Settings


@dataclass(frozen=True)
class Source:
    """`path` is relative to the tree. `file` holds the bytes, and is None for a package without `__init__.py`."""

    path: str
    file: Path | None
    is_package: bool


def find_source(settings: Settings, module: str) -> Source | None:
    stem = posixpath.join(settings.root, *module.split("."))
    for path, is_package in ((f"{stem}/__init__.py", True), (f"{stem}.py", False)):
        file = settings.overlay.get(path, str(Path(settings.folder, path)))
        if file and Path(file).is_file():
            return Source(path, Path(file), is_package)
    overlaid = any(file and path.startswith(f"{stem}/") for path, file in settings.overlay.items())
    if overlaid or Path(settings.folder, stem).is_dir():
        return Source(f"{stem}/__init__.py", None, True)
    return None


def search_sources(settings: Settings, word: str, pattern: str) -> list[str]:
    root = Path(settings.folder, settings.root)
    files = {file for package in settings.packages for file in (root / package).rglob(pattern)}
    files |= {Path(settings.folder, path) for path in settings.overlay if Path(path).match(pattern)}
    modules = (".".join(file.relative_to(root).with_suffix("").parts) for file in files if file.is_relative_to(root))
    sources = {module: find_source(settings, module) for module in modules}
    return sorted(
        name for name, found in sources.items() if found and found.file and word.encode() in found.file.read_bytes()
    )
