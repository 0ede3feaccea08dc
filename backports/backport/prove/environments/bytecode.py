"""Compiles a new environment's bytecode, without which importing an engine takes several times as long."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from backport.prove.environments.store import python_of
from backport.system.process import run_command, stop_all

_TIME_LIMIT = 900
_MOST_PROCESSES = 16


def compile_packages(environment: Path, others: Sequence[Path]) -> None:
    """Bytecode that one of the `others` has for the same file is linked instead.

    A file that does not compile is no fault: packages ship templates, and code for other versions of Python.
    """
    packages = next(environment.glob("lib/*/site-packages"))
    elsewhere = [folder for other in others if (folder := other / packages.relative_to(environment)).is_dir()]
    tag = "cpython-" + packages.parent.name.removeprefix("python").replace(".", "")
    waiting = [path for path in _sources(packages) if not _link_bytecode(path, tag, packages, elsewhere)]
    count = min(os.cpu_count() or 1, _MOST_PROCESSES, len(waiting))

    def compile_share(first: int) -> None:
        command = [str(python_of(environment)), "-I", "-m", "compileall", "-qq", "-i", "-"]
        listing = b"\n".join(map(os.fsencode, waiting[first::count]))
        run_command(command, cwd=packages, timeout=_TIME_LIMIT, stdin=listing)

    with ThreadPoolExecutor(max(count, 1)) as pool:
        try:
            list(pool.map(compile_share, range(count)))
        except KeyboardInterrupt:
            stop_all()
            raise


def _sources(packages: Path) -> Iterator[Path]:
    """Relative paths. The packages' own tests are never imported."""
    for parent, folders, names in os.walk(packages):
        folders[:] = [name for name in folders if name != "tests"]
        relative = Path(parent).relative_to(packages)
        yield from (relative / name for name in names if name.endswith(".py"))


def _link_bytecode(source: Path, tag: str, packages: Path, elsewhere: Sequence[Path]) -> bool:
    """Environments that have the same version of a package have hard links to the same files in uv's cache."""
    compiled = f"{source.parent}/__pycache__/{source.stem}.{tag}.pyc"
    for other in elsewhere:
        with contextlib.suppress(OSError):
            if (packages / source).samefile(other / source):
                (packages / compiled).parent.mkdir(exist_ok=True)
                os.link(other / compiled, packages / compiled)
                return True
    return False
