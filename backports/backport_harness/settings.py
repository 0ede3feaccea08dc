"""What the harness is told about the tree that it runs."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Settings:
    """`folder` holds the tree, and its `packages` lie in the sub-folder `root`.

    `overlay` maps paths in the tree to files that take their place, or to None where the file is deleted.
    `bridges` are the folders of the adapter and of those that it extends, nearest first. `moved` gives the fork's
    names for upstream's modules and packages. `autotune` leaves Triton's autotuner on, for benchmarks on a GPU.
    """

    folder: str
    packages: list[str]
    root: str = ""
    overlay: dict[str, str | None] = field(default_factory=dict)
    bridges: list[str] = field(default_factory=list)
    conventions: dict[str, str] = field(default_factory=dict)
    moved: dict[str, str] = field(default_factory=dict)
    device: str = "cpu"
    sanitize: bool = False
    autotune: bool = False
