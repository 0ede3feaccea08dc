"""Checks a case that a user wrote, and makes a failing one smaller."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from backport_harness.conform.model import Case, Invalid

_LARGEST = 100_000
_MOST_ATTEMPTS = 80


def validate(value: Any, example: Any, least: Mapping[str, int], key: str = "the case") -> None:
    """The value has to have the keys and the types of the example."""
    if type(value) is not type(example):
        raise Invalid(f"{key} must be of type {type(example).__name__}")
    if isinstance(example, dict):
        if value.keys() != example.keys():
            raise Invalid(f"{key} must have exactly the keys {', '.join(example)}")
        for name in example:
            validate(value[name], example[name], least, name)
    elif isinstance(example, list):
        if not value:
            raise Invalid(f"{key} must not be empty")
        for item in value:
            validate(item, example[0], least, key)
    elif type(example) is int and not least.get(key, 0) <= value <= _LARGEST:
        raise Invalid(f"{key} must lie between {least.get(key, 0)} and {_LARGEST}")


def shrink(case: Case, finding: str, least: Mapping[str, int], fails: Callable[[Case], str | None]) -> tuple[Case, str]:
    """Takes each step to a smaller case that still fails, until none does or the attempts are spent."""
    tried: list[Case] = []
    while True:
        for candidate in _smaller(case, least):
            if candidate in tried:
                continue
            if len(tried) == _MOST_ATTEMPTS:
                return case, finding
            tried.append(candidate)
            if found := fails(candidate):
                case, finding = candidate, found
                break
        else:
            return case, finding


def _smaller(value: Any, least: Mapping[str, int], key: str = "") -> Iterator[Any]:
    """Each value that is one step smaller, the largest steps first."""
    if isinstance(value, dict):
        for name in sorted(value, key=lambda name: not isinstance(value[name], list)):
            yield from ({**value, name: item} for item in _smaller(value[name], least, name))
    elif isinstance(value, list):
        if len(value) > 1:
            yield from ([item] for item in value)
            yield from (value[:index] + value[index + 1 :] for index in range(len(value)))
        for index, item in enumerate(value):
            yield from ([*value[:index], smaller, *value[index + 1 :]] for smaller in _smaller(item, least, key))
    elif value is True:
        yield False
    elif type(value) is int and value > (floor := least.get(key, 0)):
        yield from dict.fromkeys((floor, (floor + value) // 2, value - 1))
