"""A package index of our own small wheels, and a cache of its own for each test."""

import os
import tarfile
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from backport.model.adapter import NO_ADAPTER
from backport.model.tree import File, MemoryTree
from backport.prove.environments import reuse_or_build
from backport.prove.options import ProveOptions


@dataclass
class Shelf:
    """A find-links folder, which pip's settings name as the only source."""

    folder: Path
    said: list = field(default_factory=list)

    def wheel(self, name, version, *requires, folder=None):
        module = name.replace("-", "_")
        info = f"{module}-{version}.dist-info"
        headers = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {text}" for text in requires)]
        path = (folder or self.folder) / f"{module}-{version}-py3-none-any.whl"
        path.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr(f"{module}/__init__.py", f"VERSION = {version!r}\n")
            wheel.writestr(f"{info}/METADATA", "\n".join(["Metadata-Version: 2.1", *headers, ""]))
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "")

    def sdist(self, name, version, backend):
        """A source release whose metadata can be read without a build. `backend` is the code that builds it."""
        source = self.folder.parent / f"{name}-{version}"
        source.mkdir()
        (source / "PKG-INFO").write_text(f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n")
        (source / "pyproject.toml").write_text('[build-system]\nrequires=[]\nbuild-backend="b"\nbackend-path=["."]\n')
        (source / "b.py").write_text(backend)
        with tarfile.open(self.folder / f"{source.name}.tar.gz", "w:gz") as archive:
            archive.add(source, source.name)

    def torch(self, *versions):
        """A version without `+cpu` needs a CUDA library, as on PyPI."""
        for name, version in (("numpy", "2.0"), ("triton", "3.7.0"), ("nvidia-cublas", "13.0")):
            self.wheel(name, version)
        for version in versions:
            self.wheel("torch", version, *([] if "+cpu" in version else ["nvidia-cublas"]))

    def environment(self, requirements, *, device="cpu", adapter=NO_ADAPTER, **choices):
        tree = MemoryTree({"requirements.txt": File(requirements.encode())})
        return reuse_or_build(tree, adapter, ProveOptions(device=device, progress=self.said.append), **choices)


@pytest.fixture
def shelf(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("BACKPORT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", f"{tmp_path / 'wheels,ours'} {tmp_path / 'not-there'}")
    shelf = Shelf(tmp_path / "wheels,ours")
    shelf.wheel("pytest", "8.0")
    return shelf
