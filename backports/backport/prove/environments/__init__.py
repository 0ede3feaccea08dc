"""Finds or builds the Python environment in which a fork's own tests run."""

from __future__ import annotations

from functools import partial

from packaging.requirements import Requirement

from backport.formats.environment import Manifest
from backport.model.adapter import Adapter
from backport.model.tree import Tree
from backport.model.values import replace
from backport.prove.environments import store
from backport.prove.environments.build import Recipe, build_environment
from backport.prove.environments.environment import Environment, built_environment, own_environment
from backport.prove.environments.fit import best_fit, extensible, not_served
from backport.prove.environments.interpreter import inspect_interpreter
from backport.prove.environments.resolve import is_cuda_library
from backport.prove.environments.uv import sources_digest
from backport.prove.environments.wanted import wanted_by
from backport.prove.options import ProveOptions
from backport.prove.stage import find_python
from backport.release.settings import load_settings

__all__ = ["Environment", "environment_for", "reuse_or_build"]


def environment_for(tree: Tree, adapter: Adapter, options: ProveOptions, *, build: bool) -> Environment:
    """With `build`, an environment of the tool's making. Otherwise the user's Python, with nothing installed."""
    if build:
        return reuse_or_build(tree, adapter, options)
    python = find_python(options)
    inspect = partial(inspect_interpreter, python, packages=True)
    interpreter = options.shared.once(("interpreter", python), inspect) if options.shared else inspect()
    wanted = wanted_by(tree, adapter, options.device, interpreter.markers)
    return own_environment(wanted, python, interpreter.versions, named=options.python is not None)


def reuse_or_build(
    tree: Tree, adapter: Adapter, options: ProveOptions, *, exact: bool = False, allow_cuda_torch: bool = False
) -> Environment:
    """`options.python` is the interpreter to make the environment from. With `exact`, the tree's pins must hold."""
    base_python, settings = find_python(options), load_settings()
    interpreter = inspect_interpreter(base_python, packages=False, isolated=True)
    wanted = wanted_by(tree, adapter, options.device, interpreter.markers)
    recipe = Recipe(wanted.family, wanted.device, interpreter.identity, sources_digest(settings), wanted.requirements)
    if (manifest := best_fit(recipe.requirements, _kin(recipe), exact=exact)) and store.claim(manifest.name):
        return built_environment(wanted, manifest)

    with store.sole_writer(options.progress):
        kin = _kin(recipe)
        if not (manifest := best_fit(recipe.requirements, kin, exact=exact)):
            base = None if exact else extensible(recipe.requirements, kin)
            accepted_before = any(is_cuda_library(name) for other in kin for name in other.versions)
            manifest = build_environment(
                _extended(recipe, base) if base else recipe,
                base_python,
                settings,
                preferred=[f"{name}=={version}" for name, version in base.versions.items()] if base else [],
                allow_cuda_torch=allow_cuda_torch or accepted_before,
                progress=options.progress,
            )
        store.claim(manifest.name)
    return built_environment(wanted, manifest)


def _kin(recipe: Recipe) -> list[Manifest]:
    """The environments that may serve, less those whose base interpreter has been uninstalled."""
    kin = filter(recipe.is_kin, store.built_environments())
    return [manifest for manifest in kin if store.python_of(store.folder_of(manifest.name)).exists()]


def _extended(recipe: Recipe, base: Manifest) -> Recipe:
    """The recipe for an environment that serves this tree and all those that `base` serves."""
    lacking = not_served(recipe.requirements, base, exact=False)
    return replace(recipe, requirements=(*map(Requirement, base.requirements), *lacking))
