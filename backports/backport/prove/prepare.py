"""Opens a stage whose Python suits the tree: the user's, or with `--env` one that is built for it."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Iterator

from backport.model.adapter import Adapter
from backport.model.tree import Tree
from backport.model.values import replace
from backport.prove.devices import require_device
from backport.prove.options import ProveOptions
from backport.prove.stage import Stage, open_stage


@contextlib.contextmanager
def open_stage_for(tree: Tree, adapter: Adapter, options: ProveOptions, *, unbuilt: bool = False) -> Iterator[Stage]:
    """With `unbuilt`, the user's own Python gets the adapter's stand-ins and variables too."""
    require_device(options)
    environment = None
    if options.env or unbuilt:
        from backport.prove.environments import environment_for

        environment = environment_for(tree, adapter, options, build=options.env)
        options = replace(options, python=environment.python, env=False)
        require_device(options)
    with open_stage(options, environment) as stage:
        yield stage


def describe_environment(stage: Stage) -> list[str]:
    """Where an environment that the tool built differs from what the fork asks for."""
    environment = stage.environment
    if not environment or not environment.name:
        return []
    left_out = [f"left out: {', '.join(environment.left_out)}"] if environment.left_out else []
    return [*environment.unmet, *left_out]


def advice_on_packages(stage: Stage, options: ProveOptions) -> str | None:
    """What to do if the tests turn out to need a package. `options` are as the user gave them."""
    advice = stage.environment.advice if stage.environment else None
    if options.env or (advice and options.python):
        return advice
    command = shlex.join([*options.command, "--env"]) if options.command else "the same command with --env"
    return f"To build an environment with the packages that the fork's tests need, run {command}"
