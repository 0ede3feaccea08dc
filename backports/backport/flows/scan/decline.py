"""Adds a "won't take, because…" to backport.yaml."""

from __future__ import annotations

import re

from backport.errors import InputError
from backport.flows.config_edits import config_step, with_declined
from backport.flows.workspace import Workspace
from backport.formats.config import CONFIG_NAME, Declined
from backport.write.lock import locked
from backport.write.transaction import write


def decline(workspace: Workspace, name: str, because: str) -> Declined:
    if not because.strip():
        raise InputError("the reason is empty", hint="Say why the fork will not take it.")
    if workspace.target.onto:
        raise InputError(f"a bare repository has no {CONFIG_NAME} to edit", hint="Run this in a checkout.")
    entry = Declined(commit=_commit(workspace, name), because=because.strip())
    with locked(workspace.target):
        for other in workspace.config.declined:
            if entry.commit.startswith(other.commit) or other.commit.startswith(entry.commit):
                raise InputError(f"{name} is declined already: {other.because}", hint=f"Edit it in {CONFIG_NAME}.")
        write(workspace.target, [config_step(workspace, lambda data: with_declined(data, entry))])
    return entry


def _commit(workspace: Workspace, name: str) -> str:
    commit = workspace.upstream.find_commit(name) if workspace.has_upstream else name.lower()
    if commit is None or not re.fullmatch("[0-9a-f]{7,64}", commit):
        raise InputError(f"`{name}` is not a commit of upstream", hint="Give its id, as `backport scan` prints it.")
    return commit
