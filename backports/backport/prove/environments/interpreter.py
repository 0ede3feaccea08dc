"""Asks a Python what it is and what it has installed."""

from __future__ import annotations

from pathlib import Path

import msgspec
from packaging.utils import canonicalize_name

from backport.errors import InputError
from backport.system.process import last_lines, run_command

_PROBE = """
import importlib.metadata, json, os, platform, re, sys
markers = {
    "implementation_name": sys.implementation.name,
    "os_name": os.name,
    "platform_machine": platform.machine(),
    "platform_python_implementation": platform.python_implementation(),
    "platform_system": platform.system(),
    "python_full_version": platform.python_version(),
    "python_version": "%d.%d" % sys.version_info[:2],
    "sys_platform": sys.platform,
}
versions = {}
for one in importlib.metadata.distributions() if sys.argv[1] == "packages" else []:
    # Parsing all of each package's metadata would take three times as long.
    text = one.read_text("METADATA") or one.read_text("PKG-INFO") or one.read_text("") or ""
    name, version = (re.search(r"(?im)^%s:[ \\t]*(.+)" % key, text) for key in ("Name", "Version"))
    if name and version:
        versions.setdefault(name[1], version[1])
print(json.dumps({"markers": markers, "versions": versions}))
"""


class Interpreter(msgspec.Struct, frozen=True):
    """`markers` are the values that a requirement's condition may test. `versions` is by normalised package name."""

    markers: dict[str, str]
    versions: dict[str, str]

    @property
    def identity(self) -> str:
        """Interpreters with the same identity can use the same packages."""
        keys = ("implementation_name", "python_version", "sys_platform", "platform_machine")
        return " ".join(self.markers[key] for key in keys)


def inspect_interpreter(python: str, *, packages: bool, isolated: bool = False) -> Interpreter:
    """`isolated` leaves out the packages on the user's PYTHONPATH."""
    command = [python, *(["-I"] if isolated else []), "-c", _PROBE, "packages" if packages else "markers"]
    finished = run_command(command, cwd=Path(python).parent, timeout=120, split=True)
    try:
        found = msgspec.json.decode(_last_line(finished.output), type=Interpreter)
    except msgspec.DecodeError:
        message = f"did not answer as a Python would:\n{last_lines(finished.errors)}".removesuffix(":\n")
        raise InputError(message, where=python, hint="Give --python a Python of version 3.10 or later.") from None
    versions = {str(canonicalize_name(name)): version for name, version in found.versions.items()}
    return Interpreter(found.markers, dict(sorted(versions.items())))


def _last_line(output: str) -> str:
    """A `sitecustomize` may print before the probe does."""
    return output.strip().rpartition("\n")[2]
