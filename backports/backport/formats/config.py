"""backport.yaml: a fork's defaults."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from backport.formats.common import CommitId, Format, Name, Stored

CONFIG_NAME = "backport.yaml"


class Check(Stored, frozen=True, kw_only=True):
    """A command of the fork's own that must pass on the result. The word `{files}` becomes the changed files."""

    name: str
    run: str | tuple[str, ...]
    timeout: Annotated[float, Meta(gt=0)] = 600


class Declined(Stored, frozen=True, kw_only=True):
    """An upstream commit that the fork will not take."""

    commit: CommitId
    because: str


class Config(Stored, frozen=True, kw_only=True):
    """Paths are relative to the file.

    `env` has every proof build or reuse an environment, as `--env` does. `build` is the command that compiles the
    fork before each side of a proof. `separate_record` is the default of `--separate-record`. `focus` holds the paths
    and globs whose fixes `scan` ranks first.
    """

    format: Format = 1
    upstream: str | None = None
    adapter: Name | None = None
    adapters: tuple[str, ...] = ()
    patches: tuple[str, ...] = ()
    series: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    declined: tuple[Declined, ...] = ()
    env: bool = False
    build: str | tuple[str, ...] | None = None
    separate_record: bool = False
    focus: tuple[str, ...] = ()
