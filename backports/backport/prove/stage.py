"""Lays out the harness, the kernels and the bridges in a temporary folder, and runs jobs there.

The interpreter that runs a job needs nothing of ours installed.
"""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct

from backport.errors import InputError
from backport.model.adapter import Adapter
from backport.model.tree import SYMLINK, Tree
from backport.prove import sanitizer
from backport.prove.events import AnyEvent, Begun, End, Fault, Missing, Reported, read_events
from backport.prove.options import ProveOptions
from backport.prove.scratch import copy_tree, scratch_folder, split_overlay, write_files
from backport.system.process import Finished, last_lines, run_command

if TYPE_CHECKING:
    from backport.prove.environments import Environment

E = TypeVar("E", bound=AnyEvent)

STAGED_PACKAGES = ("backport_harness", "backport_kernels")
WORKER = "backport_harness.worker"


class Session(Struct, frozen=True):
    """One process of the harness. `fault` is set unless it came to its end."""

    events: list[AnyEvent]
    output: str
    fault: str | None
    findings: sanitizer.Findings | None

    def all(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]


def find_python(options: ProveOptions) -> str:
    """A link is not resolved: a virtual environment is known by the path of its link."""
    if options.python is None:
        return sys.executable
    given = Path(options.python).expanduser()
    found = shutil.which(given / "bin" / "python" if given.is_dir() else os.path.expanduser(options.python))  # noqa: PTH111 (a Path drops the "./")
    if not found:
        hint = "Give --python an interpreter, or the folder of a virtual environment."
        raise InputError("is not a Python that can be run", where=str(options.python), hint=hint)
    return str(Path(found).absolute())


def package_folder(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    assert spec and spec.origin, f"{name} is installed with the tool"
    return Path(spec.origin).parent


def lay_out_packages(folder: Path) -> None:
    for name in STAGED_PACKAGES:
        shutil.copytree(package_folder(name), folder / "lib" / name)


def process_variables(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """`env`, and what a process needs besides to run the harness that is laid out in `folder`."""
    path = [str(folder / "lib"), env.get("PYTHONPATH") or inherited_python_path()]
    return {"PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": "", **env, "PYTHONPATH": os.pathsep.join(filter(None, path))}


def moved_modules(adapter: Adapter) -> dict[str, str]:
    """The adapter's import rules that rename a whole module. The harness follows one only for want of upstream's."""
    return {rule.upstream: rule.fork for rule in reversed(adapter.rules.imports) if not rule.names}


def missing_extra(modules: Sequence[str]) -> str:
    return (
        f"Python lacks {', '.join(modules)}: install the verify extra (pip install '.[verify]' in the tool's folder), "
        "add --env, or name the fork's own interpreter with --python"
        + (". Triton exists only for Linux" if "triton" in modules and sys.platform != "linux" else "")
    )


def describe_ending(finished: Finished, what: str, limit: float) -> str:
    if finished.timed_out:
        return f"{what} did not finish in {limit:g} s"
    ending = f"was ended by signal {finished.code - 128}" if finished.code > 128 else f"exited with {finished.code}"
    return f"{what} {ending}:\n{last_lines(finished.output)}".removesuffix(":\n")


class Stage:
    def __init__(self, folder: Path, options: ProveOptions, environment: Environment | None) -> None:
        self.environment = environment
        self.folder = folder
        self.options = options
        self.python = find_python(options)
        self._copies: dict[Tree, Path] = {}
        lay_out_packages(folder)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def copy(self, source: Path) -> Path:
        """A copy of a patch set's or an adapter's folder, so that a run leaves no bytecode in the original."""
        copy = self.new_folder()
        for file in source.rglob("*"):
            if file.is_file() and "__pycache__" not in file.relative_to(source).parts:
                (copy / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy / file.relative_to(source))
        return copy

    def settings(self, adapter: Adapter, tree: Tree) -> dict[str, object]:
        """For the on-demand loader. A tree on disk is read in place, with its changed files laid over it."""
        base, changed = split_overlay(tree)
        if any(file and file.mode == SYMLINK for file in changed.values()):
            base, changed = tree, {}
        if not base.folder and base not in self._copies:
            self._copies[base] = self.new_folder() / "tree"
            copy_tree(base, self._copies[base], [adapter.locate(package) for package in adapter.packages])
        overlay = self.new_folder()
        write_files(overlay, changed)
        return {
            "folder": str((base.folder or self._copies[base]).absolute()),
            "packages": adapter.packages,
            "root": adapter.root,
            "overlay": {path: str(overlay / path) if file else None for path, file in changed.items()},
            "bridges": [str(self.copy(folder)) for folder in adapter.folders],
            "conventions": adapter.conventions,
            "moved": moved_modules(adapter),
            "device": self.options.device,
            "sanitize": self.options.sanitize,
        }

    def run(self, job: str, fields: Mapping[str, object], cwd: Path, env: Mapping[str, str] | None = None) -> Session:
        """Runs a job in a process of its own."""
        order, report = self.write_job(job, fields)
        command = [self.python, "-m", WORKER, "--job", str(order)]
        finished, findings = self.execute(command, cwd, self.variables(env or {}))
        return self.read_session(report, finished, findings)

    def write_job(self, job: str, fields: Mapping[str, object]) -> tuple[Path, Path]:
        """The file that describes the job, and the one in which the harness will report."""
        folder = self.new_folder()
        order, report = folder / "job.json", folder / "report.jsonl"
        order.write_text(json.dumps({"name": job, "report": str(report), "fields": fields}))
        return order, report

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        return process_variables(self.folder, env)

    def read_session(
        self,
        report: Path,
        finished: Finished,
        findings: sanitizer.Findings | None = None,
        test_limit: float | None = None,
    ) -> Session:
        """A process that ends inside a test has failed that test. So has one that ran past the `test_limit`."""
        events = read_events(report)
        if not events or not isinstance(last := events[-1], Begun) or (finished.timed_out and not test_limit):
            return Session(events, finished.output, self._fault(events, finished, findings), findings)
        case = Reported(id=last.id, outcome="failed", declared=last.declared)
        if finished.timed_out:
            case.ended, case.message = "hung", f"the test did not finish in {test_limit:g} s"
        else:
            case.ended, case.message = "died", describe_ending(finished, "the test process", self.options.time_limit)
            case.device_fault = case.message if self.options.device == "cuda" else None
        return Session(
            [*events, case, End(loaded={}, substitutions=[], not_tested=[])], finished.output, None, findings
        )

    def execute(
        self, command: list[str], cwd: Path, env: Mapping[str, str]
    ) -> tuple[Finished, sanitizer.Findings | None]:
        """Run a test's command, under the sanitizer if that was asked for."""
        if not self.options.sanitize:
            return run_command(command, cwd=cwd, timeout=self.options.time_limit, env=env), None
        log = self.new_folder() / "sanitizer.log"
        env = {**env, **sanitizer.ENVIRONMENT}
        finished = run_command(sanitizer.sanitized(command, log), cwd=cwd, timeout=self.options.time_limit, env=env)
        return finished, sanitizer.read_log(log)

    def _fault(self, events: list[AnyEvent], finished: Finished, findings: sanitizer.Findings | None) -> str | None:
        last = events[-1] if events else None
        if isinstance(last, Missing):
            return missing_extra(last.modules)
        if isinstance(last, Fault):
            return last.message
        if finished.timed_out or not isinstance(last, End):
            return describe_ending(finished, "the test process", self.options.time_limit)
        return findings.fault if findings else None


def inherited_python_path() -> str:
    """The user's PYTHONPATH, made absolute, because the tests run in another folder."""
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return os.pathsep.join(str(Path(entry).absolute()) for entry in entries if entry)


@contextlib.contextmanager
def open_stage(options: ProveOptions, environment: Environment | None = None) -> Iterator[Stage]:
    with scratch_folder() as folder:
        yield Stage(folder, options, environment)
