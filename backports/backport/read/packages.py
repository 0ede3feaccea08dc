"""Finds the folder that `-C pkg:NAME` means, by asking an interpreter. The package is not imported."""

from __future__ import annotations

import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import Struct

from backport.errors import InputError
from backport.read.installed import Site
from backport.system.process import last_lines, run_command

_PROBE = """
import sys
sys.path[:] = [entry for entry in sys.path if entry]  # Not the current folder, which may hold the package's sources.
import importlib.metadata, importlib.util, json, os, sysconfig

found = {"default_site": sysconfig.get_path("purelib")}
distribution = next(iter(importlib.metadata.distributions(name=sys.argv[1])), None)
if distribution is not None:
    found["site"] = str(distribution.locate_file(""))
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if origin.get("dir_info", {}).get("editable"):
        found["editable_url"] = origin["url"]
module = sys.argv[1].replace("-", "_")
spec = importlib.util.find_spec(module) if module.isidentifier() and "editable_url" not in found else None
if spec and spec.has_location:
    found["module_file"] = spec.origin
    found["imported_from"] = os.path.dirname((spec.submodule_search_locations or [spec.origin])[0])
print("\\n" + json.dumps(found))
"""


class Package(Struct, frozen=True):
    """`folder` is where it is installed, such as a `site-packages`, and `python` the interpreter that has it."""

    module: str
    folder: Path
    python: str


class _Found(msgspec.Struct):
    """`site` holds the metadata of the distribution of that name, and `imported_from` the module of that name."""

    default_site: str
    site: str | None = None
    editable_url: str | None = None
    module_file: str | None = None
    imported_from: str | None = None


def _find_interpreter(python: str | None) -> str:
    """The one that the user named, or else the one on PATH. Its links are kept: they tell a virtual environment."""
    found = shutil.which(python) if python else shutil.which("python3") or shutil.which("python")
    if found:
        return str(Path(found).absolute())
    hint = "Give --python the interpreter in which the package is installed."
    if python:
        raise InputError("is not a program", where=python, hint=hint)
    raise InputError("there is no python3 or python on PATH", hint=hint)


def find_package(name: str, python: str | None) -> Package:
    """`name` is that of a distribution or of a top-level package."""
    where, python = f"pkg:{name}", _find_interpreter(python)
    if not name.replace("-", "").replace("_", "").replace(".", "").isalnum():
        raise InputError("is not the name of a package", where=where, hint="Give the name alone, without a version.")
    found = _ask(python, name)
    if found.editable_url:
        sources = unquote(urlsplit(found.editable_url).path)
        message = f"is an editable install in {python}, so its code is in {sources}"
        raise InputError(message, where=where, hint=f"Name that folder instead: -C {sources}")
    if not (folder := found.imported_from or found.site):
        hint = f"Name another interpreter with --python. Records outlive a package: see -C {found.default_site}"
        raise InputError(f"is not installed in {python}", where=where, hint=hint)
    if found.site and Path(found.site).resolve() != Path(folder).resolve():
        message = f"is installed in {found.site}, but {python} would import it from {folder}"
        raise InputError(message, where=where, hint="Name the folder that you mean with -C, or mend PYTHONPATH.")
    if found.module_file and not Site(Path(folder), "").distributions_near(_relative(found.module_file, folder)):
        message = (
            f"{python} imports it from {folder}, where no RECORD lists it, as with an editable or a copied package"
        )
        raise InputError(message, where=where, hint=f"Name that folder, or the checkout that holds it: -C {folder}")
    return Package(name.replace("-", "_").lower(), Path(folder), python)


def _relative(file: str, folder: str) -> str:
    return Path(file).relative_to(folder).as_posix()


def _ask(python: str, name: str) -> _Found:
    finished = run_command([python, "-c", _PROBE, name], cwd=Path.cwd(), timeout=120, split=True)
    try:  # A `sitecustomize` may print before the probe does.
        return msgspec.json.decode(finished.output.strip().rpartition("\n")[2], type=_Found)
    except msgspec.DecodeError:
        message = f"did not answer as a Python would:\n{last_lines(finished.errors)}".removesuffix(":\n")
        raise InputError(message, where=python, hint="Give --python a Python of version 3.8 or later.") from None
