"""Notes when a test looks for a host or a model and does not find it, since the fork's code may swallow the error."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import re
import socket
import sys
import time
from typing import Any
from urllib.parse import urlsplit

from backport_harness.errors import HarnessFault
from backport_harness.interpreter.wrapping import Function, wrap
from backport_harness.ledger import LEDGER

_HUB_ERRORS = ("OfflineModeIsEnabled", "LocalEntryNotFoundError", "RepositoryNotFoundError")
_LOCAL = re.compile(r"localhost|127\..*|::1?|0\.0\.0\.0|")
_SERVER_WORD = re.compile(r"serve|[\w.]+_server")


class NeedsServer(HarnessFault):
    """A test started the engine's server, which unbuilt source cannot run."""


def watch_network() -> None:
    wrap(socket, "getaddrinfo", _resolve)
    wrap(socket.socket, "connect", _connect)
    if importlib.util.find_spec("huggingface_hub"):
        errors = importlib.import_module("huggingface_hub.utils")
        for name in _HUB_ERRORS:
            wrap(getattr(errors, name), "__init__", _note_hub_error)
        time.sleep = functools.partial(_sleep, time.sleep)


def refuse_servers() -> None:
    """Ends a test at once, where it would wait for minutes on a server that cannot come up."""

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "subprocess.Popen" and any(_SERVER_WORD.fullmatch(str(word)) for word in arguments[1][1:3]):
            LEDGER.lacked.add("a server")
            raise NeedsServer("the test starts the engine's server")

    sys.addaudithook(refuse)


def _resolve(original: Function, host: Any, *arguments: Any, **keywords: Any) -> Any:
    try:
        return original(host, *arguments, **keywords)
    except OSError:
        LEDGER.lacked.add("the network")
        if host == urlsplit(os.environ.get("HF_ENDPOINT", "https://huggingface.co")).hostname:
            _use_only_cached_models()
        raise


def _connect(original: Function, connection: socket.socket, address: Any) -> Any:
    try:
        return original(connection, address)
    except BlockingIOError:
        raise
    except OSError:
        is_remote = isinstance(address, tuple) and not _LOCAL.fullmatch(str(address[0]))
        if is_remote and connection.type == socket.SOCK_STREAM:
            LEDGER.lacked.add("the network")
        raise


def _use_only_cached_models() -> None:
    """The hub's client would try again for each file, and wait longer each time."""
    os.environ["HF_HUB_OFFLINE"] = "1"
    if constants := sys.modules.get("huggingface_hub.constants"):
        vars(constants)["HF_HUB_OFFLINE"] = True


def _note_hub_error(original: Function, *arguments: Any, **keywords: Any) -> None:
    LEDGER.lacked.add("a model")
    original(*arguments, **keywords)


def _sleep(original: Function, seconds: float) -> None:
    """Engines pause between their tries to reach the hub, which cannot help once it is switched off."""
    handled = sys.exc_info()[1]
    if not (os.environ.get("HF_HUB_OFFLINE") == "1" and type(handled).__name__ in _HUB_ERRORS):
        original(seconds)
