"""The lines of the harness's report, as the tool reads them."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct


class Event(Struct, tag_field="event", kw_only=True):
    """The base of all events."""


class Missing(Event, tag="missing"):
    modules: list[str]


class Fault(Event, tag="fault"):
    message: str


class Started(Event, tag="started"):
    device: str
    versions: dict[str, str]


class Collected(Event, tag="collected"):
    ids: list[str]
    lacked: list[str] = []


class Imported(Event, tag="imported"):
    """The installed modules that the tests brought in."""

    modules: list[str]


class Traced(Event, tag="traced"):
    """Lines that ran once for all tests, by path."""

    lines: dict[str, list[int]]


class Frame(Struct):
    """A function of the tree in a traceback. It starts at `first_line`, and had come to `line`."""

    path: str
    function: str
    first_line: int
    line: int


class Reason(Struct):
    """How a test declares that it fails without the fix. No `raises` allows any type."""

    raises: list[str] = []
    match: str | None = None


class Begun(Event, tag="begun"):
    id: str
    declared: Reason | None = None


class Reported(Event, tag="case"):
    """`types` are the exception's class and its bases, and `causes` the same for those that led to it.

    `raised_from` has the messages of the errors that it names as its cause, and `raised_during` also of those that
    were being handled. `ended` says that the test never returned.
    """

    id: str
    outcome: Literal["passed", "failed", "skipped"]
    phase: str = "call"
    message: str = ""
    types: list[str] = []
    causes: list[str] = []
    declared: Reason | None = None
    device_fault: str | None = None
    raised_from: list[str] = []
    raised_during: list[str] = []
    frames: list[Frame] = []
    lacked: list[str] = []
    lines: dict[str, list[int]] = {}
    started_processes: bool = False
    ended: Literal["died", "hung"] | None = None


class End(Event, tag="end"):
    loaded: dict[str, str]
    substitutions: list[str]
    not_tested: list[str]
    value: Any = None


AnyEvent = Missing | Fault | Started | Collected | Imported | Traced | Begun | Reported | End


def read_events(file: Path) -> list[AnyEvent]:
    """A crash may have cut the last line short."""
    lines = file.read_bytes().split(b"\n")[:-1] if file.is_file() else []
    try:
        return [msgspec.convert(json.loads(line), AnyEvent) for line in lines]
    except ValueError as error:
        return [Fault(message=f"the harness's report cannot be read: {error}")]
