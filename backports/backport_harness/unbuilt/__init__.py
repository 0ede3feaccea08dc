"""Lets a fork's tests run on source that was never built or installed. The fork's adapter says what that takes.

It imports only the standard library, and takes effect in the processes that the tests start too.
"""

from __future__ import annotations

import atexit
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from backport_harness.unbuilt.distributions import Distributions
from backport_harness.unbuilt.imports import ImportListener, answer_imports
from backport_harness.unbuilt.libraries import prepare_libraries
from backport_harness.unbuilt.notes import NOTES, StandInUsed
from backport_harness.unbuilt.operators import watch_operators
from backport_harness.unbuilt.stand_in import Scope
from backport_harness.unbuilt.triton_flags import TritonFlags

__all__ = ["StandInUsed", "install", "prepare_libraries", "substitutions", "take_uses"]

_SITECUSTOMIZE = Path(__file__).with_name("child.py")


def install(spec: Mapping[str, Any], root: str | os.PathLike[str], listener: ImportListener | None = None) -> None:
    """Applies `spec` to this process, before the fork is imported. `root` is the folder of the fork's tree."""
    folder = Path(tempfile.mkdtemp(prefix="backport-unbuilt-"))
    atexit.register(_remove, folder, os.getpid())
    order = {"spec": spec, "root": os.fspath(Path(root).absolute()), "harness": str(Path(__file__).parents[2])}
    (folder / "order.json").write_text(json.dumps(order), encoding="utf-8")
    shutil.copyfile(_SITECUSTOMIZE, folder / "sitecustomize.py")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    os.environ.update(spec.get("variables", {}))
    apply(spec, Path(root).absolute(), folder, listener)


def apply(spec: Mapping[str, Any], root: Path, folder: Path, listener: ImportListener | None = None) -> None:
    """What a process and its children each do. They keep their notes together in `folder`."""
    NOTES.keep_in(folder)
    prepare_libraries()
    sys.meta_path.insert(0, Distributions(spec.get("distributions", {})))
    scope = Scope((f"{root}/", f"{root.resolve()}/"), spec.get("no_ops", ()))
    flags = TritonFlags(spec.get("triton_flags", ()))

    def imported(module: object, names: Sequence[str]) -> None:
        flags.set_in(module)
        if listener:
            listener(module, names)

    answer_imports(scope, spec.get("stand_ins", ()), imported)
    watch_operators(scope, spec.get("operators", ()))


def take_uses() -> list[str]:
    """The stand-ins that were really used since the last call, even where the error was swallowed."""
    return NOTES.take_uses()


def substitutions() -> list[str]:
    """A sentence for each thing that has stood in for a real one so far."""
    return NOTES.substitutions()


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
