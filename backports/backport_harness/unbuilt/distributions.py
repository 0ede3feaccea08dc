"""Makes the unbuilt project appear to be installed, since it may ask `importlib.metadata` for its own version."""

from __future__ import annotations

import importlib.metadata
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from backport_harness.unbuilt.notes import NOTES


class _Distribution(importlib.metadata.Distribution):
    def __init__(self, name: str, version: str) -> None:
        self._metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"

    def read_text(self, filename: str) -> str | None:
        return self._metadata if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(path)


class Distributions(importlib.metadata.DistributionFinder):
    """Answers only a look-up by name, so that a real installation's entry points are still listed."""

    def __init__(self, versions: Mapping[str, str]) -> None:
        self.versions = {_normalised(name): version for name, version in versions.items()}

    def find_spec(self, *arguments: object, **keywords: object) -> None:
        return None

    def find_distributions(self, context: Any = None) -> Iterator[importlib.metadata.Distribution]:
        name = _normalised(getattr(context, "name", None) or "")
        if version := self.versions.get(name):
            NOTES.substituted(f"{name} is not built, and appears to be installed as version {version}")
            yield _Distribution(name, version)


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
