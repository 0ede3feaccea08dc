"""Opens URLs with the user's certificates, proxy and credentials. A password goes only to its own server."""

from __future__ import annotations

import base64
import http.client
import netrc
import os
import ssl
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlsplit

from backport import __version__
from backport.errors import EnvironmentFault, InputError
from backport.release.settings import Settings

T = TypeVar("T")


class NotFound(EnvironmentFault):
    """The server has no such page."""


def without_secrets(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


class Transport:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._logins: dict[tuple[str, str], str] = {}
        proxies = {"http": settings.proxy, "https": settings.proxy} if settings.proxy else None
        self._opener = request.build_opener(request.ProxyHandler(proxies), _Secure(settings), _Login(self._logins))

    def get(self, url: str, consume: Callable[[http.client.HTTPResponse], T], accept: str = "*/*") -> T:
        """`consume` reads the answer, and is called anew when a broken connection is tried again."""
        parts = urlsplit(url)
        login, _, server = parts.netloc.rpartition("@")
        if login:
            self._logins[parts.scheme, server] = unquote(login if ":" in login else f"{login}:")
        headers = {"Accept": accept, "User-Agent": f"backport/{__version__}"}
        asked = request.Request(parts._replace(netloc=server, fragment="").geturl(), headers=headers)
        attempt = 0
        while True:
            try:
                with self._opener.open(asked, timeout=self.settings.timeout) as response:
                    return consume(response)
            except (URLError, http.client.HTTPException, ConnectionError, TimeoutError, ssl.SSLError) as error:
                fault, passing = _explain(error, without_secrets(url))
                if not passing or attempt >= self.settings.retries:
                    raise fault from error
            time.sleep(0.25 * 2**attempt)
            attempt += 1


def _explain(error: Exception, where: str) -> tuple[EnvironmentFault, bool]:
    """The fault, and whether it may pass."""
    if isinstance(error, HTTPError):
        error.close()
        kind = NotFound if error.code == 404 else EnvironmentFault
        hint = "Put the credentials in the index's URL or in ~/.netrc." if error.code in (401, 403) else None
        return kind(f"the server answered {error.code}", where=where, hint=hint), error.code >= 500 or error.code == 429
    reason = error.reason if isinstance(error, URLError) else error
    if isinstance(reason, ssl.SSLCertVerificationError):
        hint = "Name your certificate authority in pip's `cert` setting, or in PIP_CERT."
        return EnvironmentFault(
            f"the certificate is not trusted: {reason.verify_message}", where=where, hint=hint
        ), False
    hint = "Check the network, and the index in `pip config list`."
    return EnvironmentFault(f"cannot be downloaded: {reason}", where=where, hint=hint), True


class _Login(request.BaseHandler):
    """Looks at each request, redirected ones too, and adds the credentials of exactly its server."""

    def __init__(self, logins: dict[tuple[str, str], str]) -> None:
        self.logins = logins

    def http_request(self, asked: request.Request) -> request.Request:
        parts = urlsplit(asked.full_url)
        if login := self.logins.get((parts.scheme, parts.netloc)) or _netrc_login(parts.hostname or ""):
            asked.add_unredirected_header("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")
        return asked

    https_request = http_request


def _netrc_login(host: str) -> str | None:
    try:
        entry = netrc.netrc(os.environ.get("NETRC") or str(Path.home() / ".netrc")).authenticators(host)
    except (OSError, netrc.NetrcParseError):
        return None
    return f"{entry[0]}:{entry[2] or ''}" if entry else None


class _Secure(request.HTTPSHandler):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings

    def https_open(self, req: request.Request) -> Any:
        parts, context = urlsplit(req.full_url), self._context_from_settings()
        if {parts.netloc, parts.hostname} & set(self.settings.trusted_hosts):
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return self.do_open(http.client.HTTPSConnection, req, context=context)

    def _context_from_settings(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        try:
            if self.settings.cert:
                cert = Path(self.settings.cert).expanduser()
                context.load_verify_locations(*((None, cert) if cert.is_dir() else (cert,)))
            if self.settings.client_cert:
                context.load_cert_chain(Path(self.settings.client_cert).expanduser())
        except OSError as error:
            hint = "See `cert` and `client-cert` in `pip config list`."
            raise InputError(f"a configured certificate cannot be read: {error}", hint=hint) from error
        return context
