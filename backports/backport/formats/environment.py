"""What an adapter says about the environment of a fork's tests, and what a built environment says about itself."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from typing import Annotated

from msgspec import Meta

from backport.formats.common import Format, Name, RelativePath, Stored

DottedName = Annotated[
    str, Meta(pattern=r"^[A-Za-z_][\w*]*(\.[\w*]+)*$(?!\n)", description="a dotted Python name, such as `ray.util`")
]
VariableName = Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*$(?!\n)", description="the name of a variable")]
BuildLabel = Annotated[str, Meta(pattern=r"^[a-z0-9]*$(?!\n)", description="a label of lower-case letters and digits")]


class Needs(Stored, frozen=True, kw_only=True):
    """What a fork's tests need in order to run on unbuilt source.

    The first of `requirements` that the tree has is read, with its `extras`. `leave_out` holds globs of package names,
    and `add` further requirements. Each of `distributions` appears to be installed, with the label after the `+` of its
    version. `stand_ins` are globs of modules that may be absent, and `no_ops` those of their functions that do nothing.
    `operators` are globs of the namespaces in `torch.ops` that compiled code fills. `triton_flags` are the
    variables of modules that are set to True when Triton's interpreter is on.
    """

    requirements: tuple[RelativePath, ...] = ()
    extras: tuple[Name, ...] = ()
    leave_out: tuple[str, ...] = ()
    add: tuple[str, ...] = ()
    variables: dict[VariableName, str] = {}
    distributions: dict[Name, BuildLabel] = {}
    stand_ins: tuple[DottedName, ...] = ()
    no_ops: tuple[DottedName, ...] = ()
    operators: tuple[DottedName, ...] = ()
    triton_flags: tuple[DottedName, ...] = ()

    def leaves_out(self, name: str) -> bool:
        """Whether a package is left out. `name` is normalised, and a package that is added is never left out."""
        listed = any(fnmatchcase(name, _normalised(glob)) for glob in self.leave_out)
        return listed and name not in map(_package_name, self.add)

    def over(self, inherited: Needs) -> Needs:
        """These needs and the inherited ones. Where the two disagree, these win."""
        return Needs(
            requirements=self.requirements + inherited.requirements,
            extras=self.extras + inherited.extras,
            leave_out=self.leave_out + inherited.leave_out,
            add=self.add + tuple(text for text in inherited.add if not self._replaces(_package_name(text))),
            variables=inherited.variables | self.variables,
            distributions=inherited.distributions | self.distributions,
            stand_ins=self.stand_ins + inherited.stand_ins,
            no_ops=self.no_ops + inherited.no_ops,
            operators=self.operators + inherited.operators,
            triton_flags=self.triton_flags + inherited.triton_flags,
        )

    def _replaces(self, name: str) -> bool:
        return self.leaves_out(name) or name in map(_package_name, self.add)


class EnvironmentSpec(Needs, frozen=True, kw_only=True):
    """The needs on any device, and the further ones on each."""

    cpu: Needs = Needs()
    cuda: Needs = Needs()

    def on(self, device: str) -> Needs:
        return (self.cuda if device == "cuda" else self.cpu).over(self)


class Manifest(Stored, frozen=True, kw_only=True):
    """environment.json: what went into a built environment, and what came of it.

    `family` is the engine or project, and `sources` a digest of the indexes and constraints. `reasons` says why a
    package is absent, or has another version than the one that was asked for. `size` is in bytes.
    """

    format: Format
    name: str
    family: str
    device: str
    python: str
    sources: str
    requirements: tuple[str, ...]
    versions: dict[str, str]
    reasons: dict[str, str]
    size: int
    created: str


def _package_name(requirement: str) -> str:
    """The normalised name at the start of a requirement."""
    return _normalised(re.split(r"[^\w.-]", requirement, maxsplit=1)[0])


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
