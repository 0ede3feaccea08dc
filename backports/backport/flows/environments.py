"""The steps of `backport env`: build the environment for a fork's tests, list the built ones, and remove them."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from datetime import datetime, timezone

from msgspec import Struct, structs

from backport.errors import InputError
from backport.flows.workspace import Workspace
from backport.formats.environment import Manifest
from backport.prove.environments import reuse_or_build, store
from backport.prove.environments.uv import DOWNLOADS
from backport.prove.options import ProveOptions
from backport.system.cache import cache_folder


class Listed(Struct, frozen=True):
    """A built environment. `size` is in bytes, and counts the files that it shares with others too."""

    name: str
    device: str
    python: str
    size: int
    created: str
    last_used: str
    versions: dict[str, str]


class Created(Listed, frozen=True):
    """The environment that serves a fork. `reused` says that it was there already."""

    reused: bool
    unmet: tuple[str, ...]
    left_out: tuple[str, ...]


def create_environment(workspace: Workspace, options: ProveOptions, *, exact: bool, allow_cuda_torch: bool) -> Created:
    before = store.built_environments()
    environment = reuse_or_build(
        workspace.tree, workspace.adapter, options, exact=exact, allow_cuda_torch=allow_cuda_torch
    )
    manifest = next(manifest for manifest in store.built_environments() if manifest.name == environment.name)
    listed = structs.asdict(_listed(manifest))
    return Created(**listed, reused=manifest in before, unmet=environment.unmet, left_out=environment.left_out)


def list_environments() -> list[Listed]:
    return [_listed(manifest) for manifest in store.built_environments()]


def remove_environments(names: Sequence[str] | None, progress: Callable[[str], None]) -> list[Listed]:
    """Removes these, or all for None. The downloads that environments are made from go with the last one."""
    with store.sole_writer(progress):
        built = {environment.name: environment for environment in list_environments()}
        if unknown := [name for name in names or () if name not in built]:
            raise InputError(f"there is no environment `{unknown[0]}`", hint="`backport env list` shows the names.")
        removed = [environment for name, environment in built.items() if names is None or name in names]
        store.remove([environment.name for environment in removed])
        if len(removed) == len(built):
            shutil.rmtree(cache_folder(DOWNLOADS))
    return removed


def _listed(manifest: Manifest) -> Listed:
    return Listed(
        name=manifest.name,
        device=manifest.device,
        python=str(store.python_of(store.folder_of(manifest.name))),
        size=manifest.size,
        created=manifest.created,
        last_used=datetime.fromtimestamp(store.last_used(manifest.name), timezone.utc).isoformat(timespec="seconds"),
        versions=manifest.versions,
    )
