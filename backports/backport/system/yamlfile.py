"""YAML as people type it, read into typed structures.

PyYAML would turn a short commit id into a number, `0.10` into 0.1 and `no` into false, and keep the last of two
equal keys. So only its node graph is used: every scalar is text, and the schema says what it becomes.
"""

from __future__ import annotations

import codecs
import difflib
import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import inspect

from backport.errors import InputError

FORMAT = 1
MAX_BYTES = 4 << 20
MAX_DEPTH = 40

T = TypeVar("T")
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_STRAY = {r"^ *\t": "it is indented with a tab", "^```": "it has a Markdown fence", "\xa0": "it has a no-break space"}
_NULL = "tag:yaml.org,2002:null"
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def load(path: Path, schema: type[T]) -> T:
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", where=str(path)) from error
    return parse(data, schema, str(path))


def parse(data: bytes, schema: type[T], name: str) -> T:
    """Every error names the file, the line and the field."""
    root = _compose(data, name)
    _check_format(root, name)
    reader = _Reader(name)
    value = reader.read(root, _type_info(schema), "")
    try:
        return msgspec.convert(value, schema, strict=False)
    except msgspec.ValidationError as error:
        message, _, at = str(error).partition(" - at `$")
        field = at.rstrip("`").lstrip(".")
        message = message.replace("Object missing required field", "missing the key").replace("`object`", "`mapping`")
        line = reader.lines.get(field.partition("[...]")[0], 1)
        raise InputError(f"{field}: {message}" if field else message, where=f"{name}:{line}") from error


def dump(value: object) -> str:
    """The YAML for a structure, in field order and with multi-line text as blocks."""
    return yaml.dump(msgspec.to_builtins(value), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # A block would turn Unicode's other line breaks into plain ones.
        style = '"' if re.search("[\x85\u2028\u2029]", text) else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Dumper.add_representer(str, _Dumper.represent_text)
_type_info: Callable[[Any], inspect.Type] = functools.cache(inspect.type_info)


def _decode(data: bytes, name: str) -> str:
    if len(data) > MAX_BYTES:
        raise InputError(f"is larger than the limit of {MAX_BYTES >> 20} MiB", where=name)
    try:
        return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError("is not UTF-8", where=f"{name}:{line}", hint="Save the file as UTF-8.") from error


def _compose(data: bytes, name: str) -> yaml.Node:
    text = _decode(data, name)
    try:
        depth = 0
        for event in yaml.parse(text, Loader=_Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            where = f"{name}:{event.start_mark.line + 1}" if event.start_mark else name
            if isinstance(event, yaml.AliasEvent):
                hint = "Write the value out. Text that starts with * needs quotes."
                raise InputError("aliases are not supported", where=where, hint=hint)
            if depth > MAX_DEPTH:
                raise InputError(f"is nested deeper than the limit of {MAX_DEPTH}", where=where)
        root: yaml.Node | None = yaml.compose(text, Loader=_Loader)
    except yaml.MarkedYAMLError as error:
        where = f"{name}:{error.problem_mark.line + 1}" if error.problem_mark else name
        hint = "Indent with spaces, and quote text that contains `: ` or starts with a bracket or *."
        marks = [mark.line for mark in (error.context_mark, error.problem_mark) if mark] or [0]
        near = "\n".join(text.split("\n")[max(min(marks) - 1, 0) : max(marks) + 1])
        cause = next((cause for sign, cause in _STRAY.items() if re.search(sign, near, re.MULTILINE)), error.problem)
        raise InputError(f"is not valid YAML: {cause}", where=where, hint=hint) from error
    except yaml.YAMLError as error:
        raise InputError(f"is not valid YAML: {' '.join(str(error).split())}", where=name) from error
    return root if root is not None and root.tag != _NULL else yaml.MappingNode("tag:yaml.org,2002:map", [])


def _check_format(root: yaml.Node, name: str) -> None:
    """Comes first, so that an old tool asks for an upgrade and does not complain about a new key."""
    for key, value in root.value if isinstance(root, yaml.MappingNode) else ():
        if key.value == "format" and isinstance(value, yaml.ScalarNode):
            number = re.match(r"\d{1,9}", value.value)
            if number and int(number[0]) > FORMAT:
                raise InputError(
                    f"has format {value.value}, and this version of backport reads up to format {FORMAT}",
                    where=f"{name}:{value.start_mark.line + 1}",
                    hint="Upgrade backport-toolkit.",
                )


class _Reader:
    """Turns nodes into plain values, guided by the schema, and remembers the line of each field."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.lines: dict[str, int] = {}

    def read(self, node: yaml.Node, expected: inspect.Type | None, field: str) -> Any:
        self.lines[field] = node.start_mark.line + 1 if node.start_mark else 1
        options = _options(expected)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, options, field)
        collection = next((option for option in options if isinstance(option, inspect.CollectionType)), None)
        if isinstance(node, yaml.SequenceNode):
            item = collection.item_type if collection else None
            return [self.read(child, item, f"{field}[{index}]") for index, child in enumerate(node.value)]
        if collection and len(options) == 1:  # One item may be written without its list.
            return [self.read(node, collection.item_type, f"{field}[0]")]
        if any(isinstance(option, inspect.BoolType) for option in options):
            return _TRUTH.get(node.value.lower(), node.value)
        if wanted := _unmet(expected, node.value):
            raise InputError(f"{field}: `{node.value[:100]}` is not {wanted}", where=f"{self.name}:{self.lines[field]}")
        return node.value

    def _mapping(self, node: yaml.MappingNode, options: list[inspect.Type], field: str) -> dict[str, Any]:
        structs = [option for option in options if isinstance(option, inspect.StructType)]
        known: dict[str, inspect.Type | None] = {f.encode_name: f.type for s in structs for f in s.fields}
        known |= {struct.tag_field: None for struct in structs if struct.tag_field}
        values = next((option.value_type for option in options if isinstance(option, inspect.DictType)), None)
        seen: dict[str, int] = {}
        result = {}
        for key_node, child in node.value:
            key, line = key_node.value, key_node.start_mark.line + 1
            where = f"{self.name}:{line}"
            if not isinstance(key, str):
                raise InputError("a key has to be text", where=where)
            inner = f"{field}.{key}" if field else key
            if key in seen:
                raise InputError(f"{inner}: this key is already on line {seen[key]}", where=where, hint="Keep one.")
            if structs and key not in known:
                nearest = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0)
                raise InputError(f"{inner}: unknown key", where=where, hint=f"Did you mean `{nearest[0]}`?")
            seen[key] = line
            if child.tag != _NULL:
                result[key] = self.read(child, known.get(key, values), inner)
            elif not structs:  # A field has a default to fall back on, and an entry would just vanish.
                raise InputError(f"{inner}: the value is missing", where=where)
        return result


def _unmet(expected: inspect.Type | None, text: str) -> str | None:
    """The description of a pattern that the text does not fit."""
    if isinstance(expected, inspect.UnionType):
        return next(filter(None, (_unmet(member, text) for member in expected.types)), None)
    if isinstance(expected, inspect.Metadata) and not re.search(getattr(expected.type, "pattern", None) or "", text):
        return (expected.extra_json_schema or {}).get("description")
    return None


def _options(expected: inspect.Type | None) -> list[inspect.Type]:
    """The types that a field accepts, without annotations and None."""
    if isinstance(expected, inspect.Metadata):
        return _options(expected.type)
    if isinstance(expected, inspect.UnionType):
        return [option for member in expected.types for option in _options(member)]
    return [] if expected is None or isinstance(expected, inspect.NoneType) else [expected]
