"""Digests of what a cell's result depends on: the fork, the fix, the adapters, this tool and the interpreter."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterable
from pathlib import Path

from backport.flows.matrix.layout import Layout
from backport.model.fix import Fix
from backport.prove.stage import STAGED_PACKAGES, inherited_python_path, package_folder
from backport.read.adapters import adapter_specs
from backport.read.config import load_config
from backport.read.folders import folder_digest
from backport.read.target import open_target
from backport.read.trees import FolderTree
from backport.release.download import file_digest
from backport.system.cache import digest_of
from backport.system.process import run_command

_DESCRIBE_PYTHON = """
import importlib.metadata as m, platform, sys
print(sys.version, sys.platform, platform.machine(), sorted({f"{d.name} {d.version}" for d in m.distributions()}))
"""
_DESCRIBE_GPU = ("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv")
_SETTING_PREFIXES = ("CUDA_", "PYTORCH_", "TORCH_", "TRITON_")
_SETTINGS = ("CC", "CFLAGS", "CXX", "CXXFLAGS", "LDFLAGS", "LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH")


def shared_digest(layout: Layout, scratch: Path) -> str:
    """What all cells depend on. An engine takes its settings from variables that are named after its package."""
    adapters = adapter_specs(layout.adapters).values()
    prefixes = (*_SETTING_PREFIXES, *(f"{package.upper()}_" for spec, _ in adapters for package in spec.packages))
    settings = sorted(item for item in os.environ.items() if item[0].startswith(prefixes) or item[0] in _SETTINGS)
    code = [*map(package_folder, ("backport", *STAGED_PACKAGES))]
    folders = [folder_digest(folder, without=("_data",)) for folder in (*code, *(folder for _, folder in adapters))]
    return digest_of(folders, settings, interpreter_digest(sys.executable, "cpu", scratch))


def fix_digest(layout: Layout, fix: Fix) -> str:
    """Other versions count, since they decide what is outdated. So do the programs that a build could call."""
    versions = [folder_digest(other.folder) for other in layout.library.versions(fix.spec.name) if other.folder]
    regression = fix.spec.regression
    return digest_of(fix.label, versions, _programs() if regression and regression.kind != "harness" else None)


def interpreter_digest(python: str, device: str, scratch: Path) -> str:
    commands = [(python, "-c", _DESCRIBE_PYTHON), *([_DESCRIBE_GPU] if device == "cuda" else [])]
    env = {"PYTHONPATH": inherited_python_path()}
    return digest_of([run_command(command, cwd=scratch, timeout=60, env=env).output for command in commands])


def fork_digest(folder: Path, outputs: Collection[Path]) -> str:
    """A local fork as it is now, with what git ignores inside its source folders. `outputs` are this run's own."""
    target = open_target(folder)
    if target.onto:
        return target.onto
    listed, root = set(target.tree.paths()), target.folder
    if target.git:
        for top in {path.partition("/")[0] for path in listed if "/" in path}:
            if (root / top).is_dir():
                listed.update(f"{top}/{path}" for path in FolderTree(root / top).paths())
    skipped = tuple(f"{output.resolve()}/" for output in outputs)
    paths = sorted(path for path in listed if not f"{root}/{path}/".startswith(skipped))
    config = load_config(target.tree)
    named = [root / Path(name).expanduser() for name in (*config.adapters, *config.patches)]
    contents = [(path, _content(root / path) or getattr(target.tree.read(path), "sha256", None)) for path in paths]
    return digest_of(contents, [folder_digest(folder) for folder in named])


def _content(location: Path) -> tuple[str, bool] | None:
    if location.is_symlink() or not location.is_file():
        return None
    return file_digest(location), os.access(location, os.X_OK)


def _programs() -> list[tuple[str, int, int]]:
    folders: Iterable[Path] = filter(Path.is_dir, map(Path, dict.fromkeys(os.get_exec_path())))
    programs = [path for folder in folders if folder.is_absolute() for path in sorted(folder.glob("*"))]
    return [(p.name, p.stat().st_size, int(p.stat().st_mtime)) for p in programs if os.access(p, os.X_OK)]
