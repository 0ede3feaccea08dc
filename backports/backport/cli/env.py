"""backport env create | list | remove"""

from __future__ import annotations

from pathlib import Path

import click

from backport.cli.common import (
    adapter_option,
    config_option,
    device_option,
    json_option,
    print_json,
    progress,
    target_option,
)
from backport.errors import Exit
from backport.render.escape import visible


@click.group("env")
def command() -> None:
    """Build, list or remove the environments in which a fork's tests run."""


@command.command("create")
@target_option
@config_option
@adapter_option
@device_option
@click.option("--python", metavar="PATH", help="The interpreter to make it from, and to find pkg:NAME in.")
@click.option("--exact", is_flag=True, help="Do not reuse an environment that has later versions than the fork pins.")
@click.option("--cuda-torch", is_flag=True, help="Take torch's CUDA build if the indexes offer no CPU build.")
@json_option
def create(
    *,
    target: Path,
    config: Path | None,
    adapter: str | None,
    device: str,
    python: str | None,
    exact: bool,
    cuda_torch: bool,
    as_json: bool,
) -> int:
    """Build the environment for the fork's tests, unless one that fits is there.

    It installs the fork's requirements from the package indexes that pip is configured to use.
    """
    from backport.flows.environments import create_environment
    from backport.flows.workspace import open_workspace
    from backport.prove.options import ProveOptions
    from backport.render.environments import describe_created

    options = ProveOptions(python=python, device=device, progress=progress)
    workspace = open_workspace(target, adapter=adapter, config=config, python=python)
    created = create_environment(workspace, options, exact=exact, allow_cuda_torch=cuda_torch)
    if as_json:
        print_json(results=[created])
    else:
        click.echo(visible(describe_created(created)))
    return Exit.OK


@command.command("list")
@json_option
def list_(*, as_json: bool) -> int:
    """List the environments in the cache."""
    from backport.flows.environments import list_environments
    from backport.render.environments import describe_listed

    environments = list_environments()
    if as_json:
        print_json(results=environments)
    else:
        click.echo(visible(describe_listed(environments)))
    return Exit.OK


@command.command("remove")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Remove every environment, and their downloads.")
@json_option
def remove(*, names: tuple[str, ...], everything: bool, as_json: bool) -> int:
    """Remove environments from the cache. None is removed while another run uses one of them."""
    from backport.flows.environments import remove_environments
    from backport.render.environments import describe_removed

    if bool(names) == everything:
        raise click.UsageError("Give either the names of environments or --all.")
    removed = remove_environments(None if everything else names, progress)
    if as_json:
        print_json(results=removed)
    else:
        click.echo(visible(describe_removed(removed)))
    return Exit.OK
