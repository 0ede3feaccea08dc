"""A forge's REST API: JSON, paging, rate limits, retries and lost answers. The token goes to one server only."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

import msgspec

from backport.system.http import Client, Connection, HttpFault, UntrustedCertificate, retry_after

if TYPE_CHECKING:
    import httpx

T = TypeVar("T")
LONGEST_WAIT_SECONDS = 15 * 60
_FIRST_UNSTATED_WAIT_SECONDS = 60
_MOST_REDIRECTS = 5
_MOST_PAGES = 1000
_EXISTS_ALREADY = (409, 422)
_HINTS = {
    401: "The token is missing, wrong or expired.",
    403: "Check that the token may read and write this repository's code, pull requests, issues and statuses.",
    404: "Check the remote's address, and that the token may see this repository.",
}


class ForgeFault(HttpFault):
    """A request that the forge refused, or whose answer cannot be used."""


@dataclass
class Api:
    """`root` has no final slash. `secret_headers` go to the root's scheme, host and port, and nowhere else.

    `write_gap` is the least time between two writes, and `patience` the longest wait for a rate limit, in seconds.
    """

    root: str
    connection: Connection
    progress: Callable[[str], None]
    headers: Mapping[str, str] = field(default_factory=dict)
    secret_headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    write_gap: float = 0
    patience: float = LONGEST_WAIT_SECONDS
    sleep: Callable[[float], None] = time.sleep
    _next_write: float = field(default=0, init=False)
    _tagged: dict[str, httpx.Response] = field(default_factory=dict, init=False, repr=False)

    def get(self, path: str, kind: type[T]) -> T:
        return self._decode(self._request("GET", f"{self.root}/{path}"), kind)

    def get_all(self, path: str, kind: type[T], **query: str | int) -> list[T]:
        """The rows of every page."""
        import httpx

        address, rows = httpx.URL(f"{self.root}/{path}", params=query), []
        for _ in range(_MOST_PAGES):
            response = self._request("GET", str(address))
            rows += self._decode(response, list[kind])  # type: ignore[valid-type]
            if "next" not in response.links:
                return rows
            # Behind a proxy, a server links to itself by another name. So only the link's query is followed.
            address = address.copy_with(query=httpx.URL(response.links["next"]["url"]).query)
        raise ForgeFault(f"the list has more than {_MOST_PAGES} pages", str(address))

    def change(self, method: str, path: str, body: Mapping[str, object], kind: type[T]) -> T:
        """A write that does no harm if it is made twice."""
        return self._decode(self._request(method, f"{self.root}/{path}", body), kind)

    def create(self, path: str, body: Mapping[str, object], kind: type[T], find: Callable[[], T | None]) -> T:
        """A POST. Before it is sent again, or if the forge has the thing already, `find` looks for it."""
        for attempt in itertools.count():
            try:
                return self._decode(self._request_once("POST", f"{self.root}/{path}", body), kind)
            except HttpFault as fault:
                if (_may_pass(fault) or fault.status in _EXISTS_ALREADY) and (found := find()):
                    return found
                self._pause_or_raise(fault, attempt)
        raise AssertionError

    def _request(self, method: str, url: str, body: Mapping[str, object] | None = None) -> httpx.Response:
        for attempt in itertools.count():
            try:
                return self._request_once(method, url, body)
            except HttpFault as fault:
                self._pause_or_raise(fault, attempt)
        raise AssertionError

    def _pause_or_raise(self, fault: HttpFault, attempt: int) -> None:
        if not _may_pass(fault) or attempt >= self.connection.retries:
            raise fault
        self.sleep(0.5 * 2**attempt)

    def _request_once(self, method: str, url: str, body: Mapping[str, object] | None) -> httpx.Response:
        """A request that met a rate limit was not carried out, so it is sent again after the wait."""
        waited = 0.0
        for attempt in itertools.count():
            response = self._follow_redirects(method, url, body)
            wait = _rate_limit_wait(response, attempt)
            if wait is None:
                break
            waited += wait
            if waited > self.patience:
                fault = ForgeFault(f"the forge's rate limit asks for a wait of {wait:.0f} s", url, 429)
                fault.hint = "Run it again after that."
                raise fault
            self.progress(f"the forge's rate limit was reached: waiting {wait:.0f} s")
            self.sleep(wait)
        if response.status_code == 304:
            return self._tagged[url]
        if not response.is_success:
            raise self._refusal(response, url)
        if method == "GET" and "ETag" in response.headers:
            self._tagged[url] = response
        return response

    def _follow_redirects(self, method: str, url: str, body: Mapping[str, object] | None) -> httpx.Response:
        headers = dict(self.headers)
        if method != "GET":
            self._keep_write_gap()
        elif url in self._tagged:  # An answer of "not modified" does not count against the rate limit.
            headers["If-None-Match"] = self._tagged[url].headers["ETag"]
        client, address = Client(self.connection, self._credentials, self.progress), url
        for _ in range(_MOST_REDIRECTS):
            response = client.send(method, address, headers, body)
            if not response.next_request:
                return response
            if method != "GET" and not self._is_own_server(response.next_request.url):
                raise ForgeFault("the forge sends this write on to another server", url, response.status_code)
            address = str(response.next_request.url)
        raise ForgeFault(f"redirects more than {_MOST_REDIRECTS} times", url, response.status_code)

    def _keep_write_gap(self) -> None:
        if (early := self._next_write - time.monotonic()) > 0:
            self.sleep(early)
        self._next_write = time.monotonic() + self.write_gap

    def _credentials(self, address: httpx.URL) -> Mapping[str, str]:
        return self.secret_headers if self._is_own_server(address) else {}

    def _is_own_server(self, address: httpx.URL) -> bool:
        own = address.join(self.root)
        return (address.scheme, address.host, address.port) == (own.scheme, own.host, own.port)

    def _decode(self, response: httpx.Response, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(response.content, type=kind)
        except msgspec.DecodeError as error:
            fault = ForgeFault(f"the answer is not this forge's: {error}", str(response.url), response.status_code)
            fault.hint = "Check --forge and --forge-url."
            raise fault from None

    def _refusal(self, response: httpx.Response, url: str) -> ForgeFault:
        reason = response.reason_phrase
        with suppress(msgspec.DecodeError):
            stated = msgspec.json.decode(response.content, type=dict[str, object])
            reason = "; ".join(str(stated[key]) for key in ("message", "error", "errors") if stated.get(key)) or reason
        for header in self.secret_headers.values():  # A server may quote the token that it refuses.
            reason = reason.replace(header.split()[-1], "[redacted]")
        fault = ForgeFault(f"the forge answered {response.status_code}: {reason[:500]}", url, response.status_code)
        fault.hint = _HINTS.get(response.status_code)
        return fault


def _may_pass(fault: HttpFault) -> bool:
    """Whether the answer was lost or the server failed. The request may have been carried out all the same."""
    return not isinstance(fault, UntrustedCertificate) and (fault.status is None or fault.status >= 500)


def _rate_limit_wait(response: httpx.Response, attempt: int) -> float | None:
    """How many seconds to wait, or None if no rate limit was met. GitHub says 403 for that too."""
    if response.status_code not in (403, 429):
        return None
    if (stated := retry_after(response)) is not None:
        return max(stated, 2**attempt)
    for prefix in ("X-RateLimit", "RateLimit"):
        reset = response.headers.get(f"{prefix}-Reset", "")
        if response.headers.get(f"{prefix}-Remaining") == "0" and reset.isdecimal():
            return float(max(int(reset) - time.time() + 1, 2**attempt))
    is_limit = response.status_code == 429 or "rate limit" in response.text.lower()
    return _FIRST_UNSTATED_WAIT_SECONDS * 2**attempt if is_limit else None
