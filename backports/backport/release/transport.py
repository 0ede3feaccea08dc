"""Reaches package indexes as pip would: with its settings, and the passwords of its URLs and of ~/.netrc."""

from __future__ import annotations

import base64
import netrc
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import unquote, urlsplit

from backport.release.settings import Settings
from backport.system.http import Client, Connection, HttpFault, UntrustedCertificate

if TYPE_CHECKING:
    import httpx

T = TypeVar("T")
_USUAL_PORTS = {"http": 80, "https": 443}


class Transport:
    def __init__(self, settings: Settings, progress: Callable[[str], None] = lambda message: None) -> None:
        self.settings = settings
        self._logins: dict[tuple[str, str], str] = {}
        connection = Connection(
            cert=settings.cert,
            client_cert=settings.client_cert,
            trusted_hosts=settings.trusted_hosts,
            proxy=settings.proxy,
            timeout=settings.timeout,
            retries=settings.retries,
        )
        self._client = Client(connection, self._credentials, progress)

    def get(self, url: str, consume: Callable[[httpx.Response], T], headers: Mapping[str, str]) -> T:
        """A password in the URL is remembered, because an index's links to its own server do not repeat it."""
        parts = urlsplit(url)
        login, _, server = parts.netloc.rpartition("@")
        if login:
            name = server.lower().removesuffix(f":{_USUAL_PORTS.get(parts.scheme)}")
            self._logins[parts.scheme, name] = unquote(login if ":" in login else f"{login}:")
        try:
            return self._client.get(parts._replace(netloc=server, fragment="").geturl(), consume, headers)
        except HttpFault as fault:
            fault.hint = _hint(fault)
            raise

    def _credentials(self, address: httpx.URL) -> dict[str, str]:
        login = self._logins.get((address.scheme, address.netloc.decode())) or _netrc_login(address.host)
        return {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"} if login else {}


def _hint(fault: HttpFault) -> str | None:
    if isinstance(fault, UntrustedCertificate):
        return "Name your certificate authority in pip's `cert` setting, or in PIP_CERT."
    if fault.status in (401, 403):
        return "Put the credentials in the index's URL or in ~/.netrc."
    return None if fault.status else "Check the network, and the index in `pip config list`."


def _netrc_login(host: str) -> str | None:
    try:
        entry = netrc.netrc(os.environ.get("NETRC") or str(Path.home() / ".netrc")).authenticators(host)
    except (OSError, netrc.NetrcParseError):
        return None
    return f"{entry[0]}:{entry[2] or ''}" if entry else None
