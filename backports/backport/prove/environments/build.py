"""Builds one environment: resolves, installs, compiles the bytecode, and publishes it."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from datetime import datetime, timezone
from pathlib import Path

from msgspec import Struct
from packaging.requirements import Requirement

from backport.formats.environment import Manifest
from backport.prove.environments import store
from backport.prove.environments.bytecode import compile_packages
from backport.prove.environments.interpreter import inspect_interpreter
from backport.prove.environments.resolve import Resolution, Resolver
from backport.prove.environments.uv import Refused, Uv
from backport.prove.environments.wanted import TEST_RUNNER, spelled
from backport.release.settings import Settings
from backport.system.cache import digest_of

_PACKAGES_PER_STEP = 40


class Recipe(Struct, frozen=True):
    """What goes into an environment. `python` is an interpreter's identity, and `sources` the indexes' digest."""

    family: str
    device: str
    python: str
    sources: str
    requirements: tuple[Requirement, ...]

    @property
    def name(self) -> str:
        digest = digest_of(self.python, self.sources, sorted(map(spelled, self.requirements)))
        return f"{self.family}-{self.device}-{digest[:10]}"

    def is_kin(self, manifest: Manifest) -> bool:
        """Whether that environment differs from this recipe in its requirements at most."""
        theirs = (manifest.family, manifest.device, manifest.python, manifest.sources)
        return theirs == (self.family, self.device, self.python, self.sources)


def build_environment(
    recipe: Recipe,
    base_python: str,
    settings: Settings,
    *,
    preferred: Sequence[str],
    allow_cuda_torch: bool,
    progress: Callable[[str], None],
) -> Manifest:
    """For the store's sole writer. `preferred` are versions to keep where the requirements allow."""
    started = time.monotonic()
    with store.draft_folder() as workplace:
        uv, draft = Uv(settings, base_python, Path(workplace)), Path(workplace) / "environment"
        progress(f"building the environment {recipe.name}: resolving {len(recipe.requirements)} requirements")
        resolver = Resolver(uv, recipe.requirements, preferred, progress)
        on_gpu = recipe.device == "cuda"
        resolution = resolver.for_gpu() if on_gpu else resolver.for_cpu(allow_cuda_torch=allow_cuda_torch)
        uv.create(draft)
        _install(uv, draft, resolution, progress)
        progress("compiling the packages' bytecode")
        compile_packages(draft, [store.folder_of(other.name) for other in store.built_environments()])
        manifest = Manifest(
            format=1,
            name=recipe.name,
            family=recipe.family,
            device=recipe.device,
            python=recipe.python,
            sources=recipe.sources,
            requirements=tuple(map(spelled, recipe.requirements)),
            versions=inspect_interpreter(str(store.python_of(draft)), packages=True, isolated=True).versions,
            reasons=resolution.reasons,
            size=_size_of(draft),
            created=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        )
        store.publish(draft, manifest)
    seconds = time.monotonic() - started
    progress(f"built {manifest.name} in {seconds:.0f} s: {len(manifest.versions)} packages, {in_units(manifest.size)}")
    return manifest


def in_units(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _install(uv: Uv, draft: Path, resolution: Resolution, progress: Callable[[str], None]) -> None:
    """Installs in steps, so that there is progress to show. A package that does not build is left out and noted."""
    names = list(resolution.pins)
    progress(f"installing {len(names)} packages")
    for start in range(0, len(names), _PACKAGES_PER_STEP):
        step = names[start : start + _PACKAGES_PER_STEP]
        try:
            uv.install(draft, [resolution.pins[name] for name in step])
        except Refused:
            for name in step:
                try:
                    uv.install(draft, [resolution.pins[name]])
                except Refused as refusal:
                    if name == TEST_RUNNER:
                        raise
                    resolution.reasons[name] = str(refusal)
                    progress(f"{name} cannot be had: {refusal}")
        progress(f"installed {start + len(step)} of {len(names)} packages, {in_units(_size_of(draft))}")


def _size_of(folder: Path) -> int:
    return sum(os.lstat(f"{parent}/{name}").st_size for parent, _, names in os.walk(folder) for name in names)
