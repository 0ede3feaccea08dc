"""Reads a file with the library that programs read it with. Each function returns the first error, or None."""

from __future__ import annotations

import json
import re
import sys

from backport.syntax.blocks.model import ParseError

# `${{ }}` is no template: workflows have it within valid YAML.
_TEMPLATE_TAG = re.compile(rb"(?<!\$)\{[{%]")


def validate_json(data: bytes) -> ParseError | None:
    try:
        json.loads(data)
    except json.JSONDecodeError as error:
        return ParseError(error.msg, error.lineno)
    except (ValueError, RecursionError) as error:
        return ParseError(str(error))
    return None


def validate_toml(data: bytes) -> ParseError | None:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        place = re.search(r" \(at line (\d+)", str(error))
        return ParseError(str(error)[: place.start()], int(place[1])) if place else ParseError(str(error))
    return None


def validate_yaml(data: bytes) -> ParseError | None:
    """Builds no values, so any tag is accepted. A line with a template's tag is not YAML yet, and is no error."""
    import yaml

    try:
        list(yaml.compose_all(data, Loader=yaml.SafeLoader))
    except yaml.MarkedYAMLError as error:
        lines = [mark.line for mark in (error.context_mark, error.problem_mark) if mark]
        if any(_TEMPLATE_TAG.search(b"".join(data.splitlines()[line : line + 1])) for line in lines):
            return None
        return ParseError(", ".join(filter(None, (error.context, error.problem))), lines[-1] + 1 if lines else None)
    except (yaml.YAMLError, RecursionError) as error:
        return ParseError(str(error).partition("\n")[0])
    return None
