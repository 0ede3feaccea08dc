"""matrix.yaml: the forks on which every patch set is proven, and what is expected of each."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from backport.formats.common import Format, Name, Stored

MATRIX_NAME = "matrix.yaml"
Device = Literal["cpu", "cuda"]
Runners = dict[Device, tuple[str, ...]]
Expectation = Annotated[
    str,
    Meta(
        pattern=r"^(applies|applied|present|outdated|not-affected|conflict|needs-prerequisite|broken|rejected)"
        r"(,? (proven|passes|not-red|still-red|error|unverified))?$",
        description="a status with an optional proof, such as `applies proven`",
    ),
]


class MatrixFork(Stored, frozen=True, kw_only=True):
    """One of: `path`; `git` with `ref`; `release` with `sha256`.

    `expect` gives a patch set's status, optionally followed by its proof, as in `applies proven`.
    """

    name: Name
    path: str | None = None
    git: str | None = None
    ref: str | None = None
    release: str | None = None
    sha256: Annotated[str, Meta(pattern=r"^(sha256:)?[0-9a-fA-F]{64}$", description="a SHA-256 digest")] | None = None
    adapter: Name | None = None
    python: str | None = None
    devices: tuple[Device, ...] = ()
    runners: Runners = {}
    expect: dict[str, Expectation] = {}

    def __post_init__(self) -> None:
        if sum(map(bool, (self.path, self.git, self.release))) != 1:
            raise ValueError("needs exactly one of `path`, `git` and `release`")
        if bool(self.git) != bool(self.ref):
            raise ValueError("`git` and `ref` go together; `ref` is a branch, a tag or a full commit id")
        if bool(self.release) != bool(self.sha256):
            raise ValueError("`release` and `sha256` go together; `backport fetch` prints a release's digest")


class Matrix(Stored, frozen=True, kw_only=True):
    """Paths are relative to the file. Without `fixes`, the latest version of every patch set is taken."""

    format: Format = 1
    patches: tuple[str, ...] = ()
    adapters: tuple[str, ...] = ()
    fixes: tuple[str, ...] = ()
    runners: Runners = {}
    forks: Annotated[tuple[MatrixFork, ...], Meta(min_length=1)]

    def __post_init__(self) -> None:
        names = [fork.name for fork in self.forks]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two forks have the name `{twice}`")
