"""Checks the patterns in a stored file when it is read, so that a mistake names its field."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct, structs

from backport.errors import InputError
from backport.formats.common import Probe
from backport.formats.patchset import Alternative
from backport.patterns.pattern import hole_names, parse_pattern


def validate(value: object, name: str) -> None:
    for field, item in _walk(value, ""):
        for path in item.files:
            for key, text in _code(item):
                try:
                    _check(item, key, text, path)
                except InputError as error:
                    raise InputError(f"{field}.{key}: {error.message}", where=name, hint=error.hint) from error


def _walk(value: object, field: str) -> Iterator[tuple[str, Probe | Alternative]]:
    if isinstance(value, (Probe, Alternative)):
        yield field.lstrip("."), value
    if isinstance(value, (Struct, dict)):
        for key, child in (value if isinstance(value, dict) else structs.asdict(value)).items():
            yield from _walk(child, f"{field}.{key}")
    elif isinstance(value, tuple):
        for index, child in enumerate(value):
            yield from _walk(child, f"{field}[{index}]")


def _code(item: Probe | Alternative) -> list[tuple[str, str]]:
    keys = ("matches",) if isinstance(item, Probe) else ("match", "replace", "before", "after")
    found = [(key, getattr(item, key)) for key in keys if getattr(item, key) is not None]
    return found + [(f"present[{index}]", text) for index, text in enumerate(getattr(item, "present", ()))]


def _check(item: Probe | Alternative, key: str, text: str, path: str) -> None:
    if isinstance(item, Probe) or key not in ("replace", "before", "after"):
        parse_pattern(text, path)
        return
    pattern = parse_pattern(item.match, path)
    pattern.fits_template(text)
    if unbound := sorted(hole_names(text, pattern) - (hole_names(item.match or "", pattern) - {""})):
        raise InputError(f"`${unbound[0] or '_'}` is not a named hole of `match`")
