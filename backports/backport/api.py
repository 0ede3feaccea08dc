"""The public functions. Each takes what the command of its name takes, and returns what its `--json` prints."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from backport.flows.options import ApplyOptions
from backport.flows.workspace import Workspace, open_workspace
from backport.prove.options import ProveOptions
from backport.result import Result
from backport.system.standby import keeping_programs

Name = str | os.PathLike[str]


def status(
    *fixes: Name,
    target: Name = ".",
    upstream: Name | None = None,
    adapter: str | None = None,
    patches: Iterable[Name] = (),
) -> list[Result]:
    """Say whether the fork has, lacks or cannot take each fix. Nothing is written, and no fork's code runs."""
    from backport.flows.status import status

    return status(_open(target, upstream, adapter, patches), _names(fixes)).results


def apply(
    *fixes: Name,
    target: Name = ".",
    upstream: Name | None = None,
    adapter: str | None = None,
    patches: Iterable[Name] = (),
    dry_run: bool = False,
    commit: bool = True,
    verify: bool = True,
    require_proof: bool = False,
    strict: bool = False,
    python: Name | None = None,
    device: str = "cpu",
    env: bool = False,
) -> list[Result]:
    """Carry the fixes into the fork, all or none. A conflict or a failed proof is a result, not an exception."""
    from backport.flows.apply import apply

    options = ApplyOptions(dry_run=dry_run, commit=commit, verify=verify, require_proof=require_proof, strict=strict)
    proving = ProveOptions(python=_text(python), device=device, env=env)
    with keeping_programs():
        return apply(_open(target, upstream, adapter, patches, python), _names(fixes), options, proving)


def verify(
    *fixes: Name,
    target: Name = ".",
    upstream: Name | None = None,
    adapter: str | None = None,
    patches: Iterable[Name] = (),
    python: Name | None = None,
    device: str = "cpu",
    env: bool = False,
) -> list[Result]:
    """Run the regression of each fix that the fork has. Nothing is written."""
    from backport.flows.verify import verify

    proving = ProveOptions(python=_text(python), device=device, env=env)
    with keeping_programs():
        return verify(_open(target, upstream, adapter, patches, python), _names(fixes), ApplyOptions(), proving)


def _open(
    target: Name, upstream: Name | None, adapter: str | None, patches: Iterable[Name], python: Name | None = None
) -> Workspace:
    folders = [Path(patches)] if isinstance(patches, (str, os.PathLike)) else [Path(folder) for folder in patches]
    return open_workspace(Path(target), adapter=adapter, patches=folders, source=_text(upstream), python=_text(python))


def _names(fixes: Iterable[Name]) -> list[str]:
    return [os.fspath(fix) for fix in fixes]


def _text(name: Name | None) -> str | None:
    return None if name is None else os.fspath(name)
