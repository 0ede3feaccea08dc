"""Reads what a parity command prints: one JSON object per request, among whatever the engine logs."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from msgspec import Struct


class Answer(Struct, frozen=True):
    tokens: tuple[int | str, ...]
    logprobs: tuple[float | None, ...] | None


Answers = Mapping[str, Answer]


def read_answers(text: str) -> dict[str, Answer]:
    """By request. Raises ValueError for a line that is meant as an answer and is not one."""
    answers: dict[str, Answer] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.lstrip().startswith("{") or '"tokens"' not in line:
            continue
        try:
            row = json.loads(line)
            if "tokens" not in row:
                continue
            name = str(next((row[key] for key in ("request", "request_id", "id") if key in row), len(answers)))
            if name in answers:
                raise ValueError(f"request {name!r} was printed before")
            answers[name] = _answer(row)
        except json.JSONDecodeError as error:
            raise ValueError(f"line {number} is not JSON: {error.msg}") from None
        except (ValueError, OverflowError, RecursionError) as error:
            raise ValueError(f"line {number}: {error}") from None
    return answers


def digest(answers: Answers) -> str:
    """The same for the same answers, in whatever order they were printed."""
    rows = [(name, answers[name].tokens, answers[name].logprobs) for name in sorted(answers)]
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()


def _answer(row: Mapping[str, Any]) -> Answer:
    tokens, logprobs = row["tokens"], row.get("logprobs")
    if not isinstance(tokens, list) or any(type(token) not in (int, str) for token in tokens):
        raise ValueError("`tokens` must be a list of integers or strings")
    if logprobs is None:
        return Answer(tuple(tokens), None)
    if not isinstance(logprobs, list) or any(type(value) not in (int, float, type(None)) for value in logprobs):
        raise ValueError("`logprobs` must be a list of numbers")
    if len(logprobs) != len(tokens):
        raise ValueError(f"there are {len(tokens)} tokens and {len(logprobs)} log-probabilities")
    return Answer(tuple(tokens), tuple(None if value is None else float(value) for value in logprobs))
