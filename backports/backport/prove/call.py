"""Runs one function of a bridge or of the harness on a tree, and brings its result back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from backport.errors import EnvironmentFault
from backport.model.adapter import Adapter
from backport.model.tree import Tree
from backport.prove.events import End, Started
from backport.prove.options import ProveOptions
from backport.prove.portable import portable
from backport.prove.prepare import open_stage_for


class Called(Struct, frozen=True):
    """The function's JSON value, and the same account of the run that a proof gives."""

    value: Any
    loaded: dict[str, str]
    substitutions: list[str]
    not_tested: list[str]
    device: str
    versions: dict[str, str]
    sanitizer: list[str] | None


def call(adapter: Adapter, tree: Tree, entry: str, arguments: Mapping[str, object], options: ProveOptions) -> Called:
    """Call `module:function` as `function(fork, **arguments)` in the fork's interpreter."""
    with open_stage_for(tree, adapter, options) as stage:
        fields = {"settings": stage.settings(adapter, tree), "entry": entry, "arguments": dict(arguments)}
        session = stage.run("call", fields, stage.new_folder())
    if session.fault:
        raise EnvironmentFault(f"the fork's code could not be run: {portable(session.fault, [tree.folder])}")
    started, end = session.all(Started)[0], session.all(End)[0]
    findings = session.findings.lines if session.findings else None
    return Called(end.value, end.loaded, end.substitutions, end.not_tested, started.device, started.versions, findings)
