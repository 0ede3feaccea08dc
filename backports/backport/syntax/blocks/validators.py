"""Reads a file as the programs that use it do. Each function returns the first error, or None."""

from __future__ import annotations

import codecs
import json
import re
import sys

from backport.syntax.blocks.model import ParseError

# `${{ }}` is no template: workflows have it within valid YAML.
_TEMPLATE_TAG = re.compile(rb"(?<!\$)\{[{%]")
_HEREDOC = re.compile(rb"(?<!<)<<-? *[\"']?([A-Za-z_]\w*)")
_DOCKER_INSTRUCTIONS = frozenset(
    """ADD ARG CMD COPY ENTRYPOINT ENV EXPOSE FROM HEALTHCHECK LABEL MAINTAINER ONBUILD RUN SHELL STOPSIGNAL USER
    VOLUME WORKDIR""".split()  # noqa: SIM905
)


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


def validate_dockerfile(data: bytes) -> ParseError | None:
    """Each line has to begin an instruction or continue one. The grammar would also reject much valid shell."""
    is_continued = False
    heredoc_ends: list[bytes] = []
    for number, line in enumerate(map(bytes.strip, data.removeprefix(codecs.BOM_UTF8).splitlines()), 1):
        if heredoc_ends and not is_continued:
            heredoc_ends = heredoc_ends[line == heredoc_ends[0] :]
        elif line and not line.startswith(b"#"):
            word = line.split()[0].removesuffix(b"\\").decode(errors="replace")
            if not is_continued and word.upper() not in _DOCKER_INSTRUCTIONS:
                return ParseError(f"`{word[:40]}` is no instruction, and the line above does not end in `\\`", number)
            is_continued = line.endswith(b"\\")
            heredoc_ends += _HEREDOC.findall(line)
    return None
