"""The one door to HTTP: certificates, proxies, redirects and retries. Credentials go only to their own server."""

from __future__ import annotations

import itertools
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

from msgspec import Struct

from backport import __version__
from backport.errors import EnvironmentFault, InputError

if TYPE_CHECKING:
    import httpx

T = TypeVar("T")
LONGEST_WAIT_SECONDS = 60
_MOST_REDIRECTS = 20


class HttpFault(EnvironmentFault):
    """A request that failed for good. `status` is None where no answer came."""

    def __init__(self, message: str, url: str, status: int | None = None) -> None:
        super().__init__(message, where=without_secrets(url))
        self.status = status


class UntrustedCertificate(HttpFault):
    """The server's certificate is from no authority that we trust."""


class Connection(Struct, frozen=True):
    """`cert` adds an authority. The certificates of `trusted_hosts`, each HOST or HOST:PORT, are not checked."""

    cert: str | None = None
    client_cert: str | None = None
    trusted_hosts: tuple[str, ...] = ()
    proxy: str | None = None
    timeout: float = 60
    retries: int = 3


def without_secrets(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


class Client(Struct, frozen=True):
    """`credentials` gives the secret headers for one address. It is asked again after each redirect."""

    connection: Connection
    credentials: Callable[[httpx.URL], Mapping[str, str]]
    progress: Callable[[str], None]

    def get(self, url: str, consume: Callable[[httpx.Response], T], headers: Mapping[str, str]) -> T:
        """`consume` reads a successful answer as a stream, and is called anew when a broken one is tried again."""
        import httpx

        for attempt in itertools.count():
            asked_wait = None
            try:
                with self._open(url, headers) as response:
                    if response.is_success:
                        return consume(response)
                    status = response.status_code
                    asked_wait = retry_after(response) if status in (429, 503) else None
                fault, may_pass = (
                    HttpFault(f"the server answered {status}", url, status),
                    status >= 500 or status == 429,
                )
            except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
                raise HttpFault("is not an HTTP address, or leads to one that is not", url) from error
            except httpx.RequestError as error:
                fault = _explain(error, url, "cannot be downloaded")
                may_pass = not isinstance(fault, UntrustedCertificate)
            if asked_wait and asked_wait > LONGEST_WAIT_SECONDS:
                fault.message += (
                    f" and asks for a wait of {asked_wait:.0f} s, above the limit of {LONGEST_WAIT_SECONDS}"
                )
                raise fault
            if not may_pass or attempt >= self.connection.retries:
                break
            if asked_wait:
                self.progress(f"{fault}; waiting {asked_wait:.0f} s, as it asks")
            time.sleep(asked_wait or min(0.25 * 2**attempt, LONGEST_WAIT_SECONDS))
        raise fault

    def send(self, method: str, url: str, headers: Mapping[str, str], json: object = None) -> httpx.Response:
        """One request, read whole, whatever its status. It is neither tried again nor followed to another address."""
        import httpx

        try:
            address = httpx.URL(url)
            with self._client_for(address) as client:
                return client.request(method, address, headers=self._with_credentials(headers, address), json=json)
        except (httpx.InvalidURL, httpx.RequestError) as error:
            raise _explain(error, url, "does not answer") from error

    def _with_credentials(self, headers: Mapping[str, str], address: httpx.URL) -> dict[str, str]:
        return {"User-Agent": f"backport/{__version__}", **headers, **self.credentials(address)}

    @contextmanager
    def _open(self, url: str, headers: Mapping[str, str]) -> Iterator[httpx.Response]:
        """Redirects are followed here, since each server has its own credentials, proxy and trust."""
        import httpx

        address = httpx.URL(url)
        for _ in range(_MOST_REDIRECTS):
            sent = self._with_credentials(headers, address)
            with self._client_for(address) as client, client.stream("GET", address, headers=sent) as response:
                if not response.next_request:
                    yield response
                    return
                address = response.next_request.url
        raise HttpFault(f"redirects more than {_MOST_REDIRECTS} times", url)

    def _client_for(self, address: httpx.URL) -> httpx.Client:
        from urllib.request import getproxies, proxy_bypass

        import httpx

        settings, server = self.connection, address.netloc.decode()
        is_checked = {address.host, server, f"{address.host}:{address.port or 443}"}.isdisjoint(settings.trusted_hosts)
        verify = address.scheme == "https" and _tls_context(settings.cert, settings.client_cert, is_checked)
        # httpx's own reading of the environment fails on a SOCKS proxy in ALL_PROXY, even where another one applies.
        proxy = None if proxy_bypass(server) else settings.proxy or getproxies().get(address.scheme)
        try:
            proxy = proxy if not proxy or "://" in proxy else f"http://{proxy}"
            return httpx.Client(verify=verify, proxy=proxy, timeout=settings.timeout, trust_env=False)
        except (ImportError, ValueError, httpx.InvalidURL) as error:  # Its message may quote the proxy's password.
            hint = "Write it as http://HOST:PORT. A SOCKS proxy needs the package httpx[socks]."
            raise InputError("the configured proxy cannot be used", hint=hint) from error


@cache
def _tls_context(cert: str | None, client_cert: str | None, is_checked: bool) -> ssl.SSLContext:
    """Trusts what pip does: certifi's authorities, the system's, and the user's."""
    import httpx

    context = httpx.create_ssl_context(verify=is_checked, trust_env=False)
    # Python 3.13 turned this on. It refuses many private authorities that pip and git accept.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    try:
        context.load_default_certs()
        if cert:
            path = Path(cert).expanduser()
            context.load_verify_locations(*((None, path) if path.is_dir() else (path,)))
        if client_cert:
            context.load_cert_chain(Path(client_cert).expanduser())
    except OSError as error:
        names = " or ".join(filter(None, (cert, client_cert)))
        raise InputError(f"the configured certificate {names} cannot be read: {error}") from error
    return context


def retry_after(response: httpx.Response) -> float | None:
    """How many seconds a busy server asks for. It states them, or a date by its own clock."""
    stated = response.headers.get("Retry-After", "").strip()
    if stated.isdecimal():
        return float(stated)
    then, now = parsedate_tz(stated), parsedate_tz(response.headers.get("Date", ""))
    try:
        return max(mktime_tz(then) - (mktime_tz(now) if now else time.time()), 0) if then else None
    except (ValueError, OverflowError):  # A year that no calendar has.
        return None


def _explain(error: Exception, url: str, what: str) -> HttpFault:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return UntrustedCertificate(f"the certificate is not trusted: {cause.verify_message}", url)
    return HttpFault(f"{what}: {error}", url)
