"""Runs uv with the indexes, constraints and certificates that pip is configured with.

They are passed in variables, because other users of the machine can read a command line.
"""

from __future__ import annotations

import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from backport.errors import EnvironmentFault
from backport.prove.environments.wanted import without_credentials
from backport.release.index import local_path
from backport.release.settings import Settings
from backport.system.cache import cache_folder, digest_of
from backport.system.process import last_lines, run_command

DOWNLOADS = "uv"
_TIME_LIMIT = 3600
_MACHINE_FAULTS = ("Failed to fetch", "Failed to download `", "No space left", "os error")

Pins = dict[str, str]
"""The requirement that installs exactly one version, by normalised package name."""


class Refused(EnvironmentFault):
    """uv cannot resolve or build what it was asked for. The indexes and the disk did their part."""


def sources_digest(settings: Settings) -> str:
    """Changes when other packages would be on offer. A changed password does not change it."""
    places = [settings.index or "", *settings.extra_indexes, *settings.find_links, *settings.constraints]
    files = [path for place in settings.constraints if (path := local_path(place)) and path.is_file()]
    return digest_of([without_credentials(p) for p in places], settings.no_index, [f.read_bytes() for f in files])


class Uv:
    """Works in `folder` on behalf of the interpreter `python`."""

    def __init__(self, settings: Settings, python: str, folder: Path) -> None:
        self.settings = settings
        self.python = python
        self.folder = folder
        self.build_constraints: list[str] = []
        self._program = _find_program()
        self._variables = _variables(settings)

    def create(self, environment: Path) -> None:
        self._run(["venv", "--relocatable", "--no-project", "--python", self.python, str(environment)])

    def resolve(
        self,
        requirements: Iterable[object],
        *,
        overrides: Iterable[str] = (),
        constraints: Iterable[str] = (),
        preferred: Iterable[str] = (),
    ) -> Pins:
        """The versions that meet the requirements. Raises `Refused` if there are none."""
        output = self._write("resolved.txt", preferred)
        words = ["--no-header", "--no-annotate", "--python", self.python, "--output-file", output]
        words += ["--overrides", self._write("overrides.txt", overrides)]
        own = self._write("constraints.txt", constraints)
        self._pip(["compile", *words], requirements, [own, *map(_as_location, self.settings.constraints)])
        lines = (self.folder / output).read_text(encoding="utf-8").splitlines()
        return {canonicalize_name(Requirement(line).name): line for line in lines if line and line[0] not in "#-"}

    def install(self, environment: Path, pins: Iterable[str]) -> None:
        """Installs these and nothing else. Raises `Refused` if one cannot be built."""
        exactly = [re.sub(r"^([\w.-]+)==", r"\1===", pin) for pin in pins]  # `==2.0` would take `2.0+cpu` too.
        self._pip(["install", "--no-deps", "--link-mode=hardlink", "--python", str(environment)], exactly, [])

    def _pip(self, words: list[str], requirements: Iterable[object], constraints: Sequence[str]) -> None:
        words += ["--build-constraints", self._write("build-constraints.txt", self.build_constraints)]
        words += ["--no-index"] if self.settings.no_index else []
        words += ["-"] if words[0] == "compile" else ["--requirements", "-"]
        self._run(["pip", *words], _lines(requirements), constraints)

    def _write(self, name: str, lines: Iterable[str]) -> str:
        (self.folder / name).write_text(_lines(lines), encoding="utf-8")
        return name

    def _run(self, words: list[str], stdin: str = "", constraints: Sequence[str] = ()) -> None:
        variables = self._variables | ({"UV_CONSTRAINT": " ".join(constraints)} if constraints else {})
        command = [self._program, "--no-config", "--no-python-downloads", "--color=never", *words]
        finished = run_command(
            command, cwd=self.folder, timeout=_TIME_LIMIT, env=variables, stdin=stdin.encode(), split=True
        )
        if finished.timed_out:
            raise EnvironmentFault(f"uv did not finish in {_TIME_LIMIT} s", hint="Run the command again to go on.")
        if finished.code == 0:
            return
        message = without_credentials(finished.errors)
        hint = "Check the network, the free disk space, and the indexes in `pip config list`."
        if finished.code == 1 and not any(sign in message for sign in _MACHINE_FAULTS):
            raise Refused(_first_error(message), hint=hint)
        raise EnvironmentFault(f"uv failed:\n{last_lines(message)}", hint=hint)


def _first_error(message: str) -> str:
    """uv's error and its cause, in one line."""
    paragraph = message[max(message.find("error:"), 0) :].split("\n\n")[0].removeprefix("error:")
    return " ".join(paragraph.split()).replace(" cause:", ":")[:400]


def _lines(items: Iterable[object]) -> str:
    return "".join(f"{item}\n" for item in items)


def _find_program() -> str:
    """The uv that is installed beside the tool comes before the one on PATH."""
    folders = [sysconfig.get_path("scripts"), str(Path(sys.executable).parent), *os.get_exec_path()]
    if program := shutil.which("uv", path=os.pathsep.join(folders)):
        return str(Path(program).absolute())
    raise EnvironmentFault("building an environment needs uv, which is not installed", hint="Run `pip install uv`.")


def _variables(settings: Settings) -> dict[str, str]:
    index, *extra_indexes = settings.indexes() or ("",)
    certificate = Path(settings.cert).expanduser().absolute() if settings.cert else None
    variables = {
        "UV_CACHE_DIR": str(Path(os.environ.get("UV_CACHE_DIR") or cache_folder(DOWNLOADS)).absolute()),
        "UV_DEFAULT_INDEX": index and _as_location(index),
        "UV_EXTRA_INDEX_URL": " ".join(_existing(extra_indexes)),
        "UV_FIND_LINKS": ",".join(_existing(settings.find_links)),
        "UV_INDEX_STRATEGY": "unsafe-best-match",  # As pip does, take the best version that any index has.
        "UV_INSECURE_HOST": " ".join(settings.trusted_hosts),
        "UV_HTTP_TIMEOUT": str(max(round(settings.timeout), 1)),
        "UV_HTTP_RETRIES": str(settings.retries),
        "SSL_CERT_DIR" if certificate and certificate.is_dir() else "SSL_CERT_FILE": str(certificate or ""),
        "SSL_CLIENT_CERT": str(Path(settings.client_cert).expanduser().absolute()) if settings.client_cert else "",
        "HTTP_PROXY": settings.proxy or "",
        "HTTPS_PROXY": settings.proxy or "",
    }
    return {name: value for name, value in variables.items() if value}


def _existing(places: Iterable[str]) -> list[str]:
    """pip passes over a folder that is not there, where uv would stop."""
    return [_as_location(place) for place in places if not (path := local_path(place)) or path.exists()]


def _as_location(place: str) -> str:
    path = local_path(place)
    return path.absolute().as_uri() if path else place
