"""The user's package index, as pip is configured to reach it."""

from __future__ import annotations

import configparser
import os
import re
import sys
import sysconfig
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from backport.errors import EnvironmentFault, InputError
from backport.system.process import run_command

_SECTIONS = ("global", "install", "download")
_TIMEOUT, _RETRIES = 60, 3


class Settings(Struct, frozen=True):
    """`index` is None where pip would use its built-in default."""

    index: str | None = None
    extra_indexes: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    cert: str | None = None
    client_cert: str | None = None
    trusted_hosts: tuple[str, ...] = ()
    proxy: str | None = None
    timeout: float = _TIMEOUT
    retries: int = _RETRIES
    constraints: tuple[str, ...] = ()

    def indexes(self) -> tuple[str, ...]:
        return () if self.no_index else (self.index or _default_index(), *self.extra_indexes)


def load_settings() -> Settings:
    values = _configured()
    values |= {_key(name[4:]): value for name, value in os.environ.items() if name.startswith("PIP_") and value}
    try:
        timeout, retries = float(values.get("timeout", _TIMEOUT)), int(values.get("retries", _RETRIES))
    except ValueError as error:
        raise InputError(f"pip's timeout or retries is not a number: {error}", hint="See `pip config list`.") from error
    settings = Settings(
        index=values.get("index-url") or os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL"),
        extra_indexes=tuple(values.get("extra-index-url", "").split()),
        find_links=tuple(values.get("find-links", "").split()),
        no_index=values.get("no-index", "").lower() in ("1", "y", "yes", "t", "true", "on"),
        cert=values.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE"),
        client_cert=values.get("client-cert"),
        trusted_hosts=tuple(values.get("trusted-host", "").split()),
        proxy=values.get("proxy"),
        timeout=timeout,
        retries=max(retries, 0),
        constraints=tuple(values.get("constraint", "").split()),
    )
    try:
        for place in (settings.index or "", *settings.extra_indexes, *settings.find_links):
            urlsplit(place)
    except ValueError as error:  # Its message may quote a password.
        raise InputError("an index's address is not a valid URL", hint="See `pip config list`.") from error
    return settings


def _key(name: str) -> str:
    return name.lower().replace("_", "-").removeprefix("--").removeprefix("default-")


def _configured() -> dict[str, str]:
    """A later file overrides an earlier one, and a command's section overrides the global one."""
    sections: dict[str, dict[str, str]] = {name: {} for name in _SECTIONS}
    for path in _config_files():
        parser = configparser.RawConfigParser()
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError) as error:  # Its message would quote a line, and so a password.
            raise InputError(
                "is not a valid pip configuration", where=str(path), hint="See `pip config list`."
            ) from error
        for name in filter(parser.has_section, _SECTIONS):
            sections[name] |= {_key(key): value for key, value in parser.items(name) if value}
    return {key: value for section in sections.values() for key, value in section.items()}


def _config_files() -> list[Path]:
    named, home = os.environ.get("PIP_CONFIG_FILE"), Path.home()
    if named == os.devnull:
        return []
    shared = [Path(folder) for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)]
    personal = [Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")]
    if sys.platform == "darwin":
        shared.append(Path("/Library/Application Support"))
        personal.append(home / "Library/Application Support")
    files = [*(folder / "pip/pip.conf" for folder in shared), Path("/etc/pip.conf")]
    if not named or not Path(named).exists():
        files += [home / ".pip/pip.conf", *(folder / "pip/pip.conf" for folder in personal)]
    return [*files, Path(sys.prefix, "pip.conf"), *([Path(named)] if named else [])]


def _default_index() -> str:
    """Pip's own default, which a distribution may have changed. An environment without pip still bundles one."""
    bundled = Path(sysconfig.get_path("stdlib"), "ensurepip/_bundled").glob("pip-*.whl")
    pips = [[sys.executable, "-I", "-m", "pip"], ["pip3"], *([sys.executable, "-I", f"{w}/pip"] for w in bundled)]
    env = {"COLUMNS": "1000", "PIP_CONFIG_FILE": os.devnull, "NO_COLOR": "1"}
    for pip in pips:
        done = run_command([*pip, "download", "--help"], cwd=Path(sys.prefix), timeout=60, env=env)
        if found := re.search(r"--index-url.*?(https?://[^\s)]+)", done.output, re.DOTALL):
            return found[1]
    raise EnvironmentFault("no package index is configured, and there is no pip to ask", hint="Set PIP_INDEX_URL.")
