"""Reads a repository as it is on this machine."""

from __future__ import annotations

from dataclasses import replace

from backport.system.git import Git


def offline(git: Git) -> Git:
    """The same repository, where a partial clone asks no server for what it lacks."""
    return replace(git, settings=(*git.settings, "protocol.allow=never"))
