"""adapter.yaml: what is particular about a family of forks."""

from __future__ import annotations

from backport.formats.common import Evidence, Format, Name, Probe, RelativePath, Stored
from backport.formats.environment import EnvironmentSpec
from backport.formats.rules import Rules


class Declaration(Stored, frozen=True, kw_only=True):
    """The value of a convention in trees where these probes hold."""

    value: str
    when: tuple[Probe, ...] = ()


class AdapterSpec(Stored, frozen=True, kw_only=True):
    """An adapter inherits whatever it leaves out from the one that it `extends`.

    A tree is recognised when one entry of `recognise` holds, for this adapter and for each that it extends.
    `roots` are the folders in which `packages` may lie, with the one of upstream's repository first.
    For each convention, the first declaration that holds gives the value.
    """

    format: Format
    name: Name
    extends: Name | None = None
    description: str = ""
    packages: tuple[str, ...] = ()
    roots: tuple[RelativePath, ...] = ()
    recognise: tuple[Evidence, ...] = ()
    conventions: dict[str, tuple[Declaration, ...]] = {}
    rules: Rules = Rules()
    formatter: tuple[str, ...] = ()
    environment: EnvironmentSpec = EnvironmentSpec()
