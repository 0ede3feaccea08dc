"""A matrix file, resolved: which fixes, on which forks and devices."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from backport.errors import InputError
from backport.flows.matrix.shards import MOST_JOBS, Row, Shard, deal
from backport.flows.workspace import OWN_PATCHES
from backport.formats.matrix import Device, Matrix, MatrixFork
from backport.model.fix import Fix
from backport.read.folders import shipped
from backport.read.patchsets import Library
from backport.system import yamlfile

DEFAULT_RUNNERS: dict[Device, tuple[str, ...]] = {"cpu": ("ubuntu-latest",), "cuda": ("self-hosted", "gpu")}


class Layout(Struct, frozen=True):
    """`home` is the folder of the file."""

    spec: Matrix
    home: Path
    library: Library
    adapters: list[Path]
    fixes: list[Fix]
    rows: list[Row]

    def jobs(self) -> list[dict[str, object]]:
        """One job for each fork and device, or for several where there are too many.

        A runner is one label, or a list of labels that it has to have.
        """
        jobs: list[dict[str, object]] = []
        shards = deal(self.rows, min(len(self.rows), MOST_JOBS))
        for number, rows in enumerate(shards, 1):
            (fork, device), shard = rows[0], Shard(number, len(shards))
            labels = self._runner(fork, device)
            if any(self._runner(*row) != labels for row in rows):
                hint = "Split the matrix file."
                raise InputError(f"the forks need more runners than the {MOST_JOBS} jobs that GitHub allows", hint=hint)
            name = f"{fork.name} and {len(rows) - 1} more" if rows[1:] else fork.name
            runner = list(labels) if labels[1:] else labels[0]
            jobs.append({"fork": name, "device": device, "runner": runner, "shard": str(shard)})
        return jobs

    def _runner(self, fork: MatrixFork, device: Device) -> tuple[str, ...]:
        return fork.runners.get(device) or self.spec.runners.get(device) or DEFAULT_RUNNERS[device]


def expectation(fork: MatrixFork, fix: Fix) -> str | None:
    return fork.expect.get(fix.label) or fork.expect.get(fix.spec.name)


def load_layout(file: Path, patches: Sequence[Path] = (), device: Device | None = None) -> Layout:
    """With `device`, only that one is used, and the forks that list others alone are left out."""
    spec, home = yamlfile.load(file, Matrix), file.absolute().parent
    folders = [*(folder.absolute() for folder in patches), *_folders(file, "patches", spec.patches)]
    library = Library([*folders, shipped("patches"), home / OWN_PATCHES])
    fixes = list({fix.label: fix for fix in (_find(library, name, file) for name in spec.fixes)}.values())
    fixes = fixes or library.latest()
    known = {name for fix in fixes for name in (fix.label, fix.spec.name)}
    for number, fork in enumerate(spec.forks):
        for name in fork.expect.keys() - known:
            message = f"forks[{number}].expect: `{name}` is not among the fixes of this matrix"
            raise InputError(message, where=str(file), hint=_nearest(name, known))
    rows = [
        (fork, one)
        for fork in spec.forks
        for one in dict.fromkeys(fork.devices or [device or "cpu"])
        if device in (None, one)
    ]
    if not rows:
        raise InputError(f"no fork runs on {device}", where=str(file), hint="Add it to a fork's `devices`.")
    return Layout(spec, home, library, _folders(file, "adapters", spec.adapters), fixes, rows)


def _folders(file: Path, key: str, names: Sequence[str]) -> list[Path]:
    folders = [file.absolute().parent / Path(name).expanduser() for name in names]
    for name, folder in zip(names, folders, strict=True):
        if not folder.is_dir():
            raise InputError(f"{key}: there is no folder {name}", where=str(file), hint="Paths start at this file.")
    return folders


def _find(library: Library, name: str, file: Path) -> Fix:
    if fix := library.find(name):
        return fix
    raise InputError(f"fixes: there is no patch set `{name}`", where=str(file), hint=_nearest(name, library.names()))


def _nearest(name: str, known: Iterable[str]) -> str:
    near = difflib.get_close_matches(name, sorted(known), n=1)
    return f"Did you mean `{near[0]}`?" if near else "See `backport list`."
