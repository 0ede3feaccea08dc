"""Writes a record as JSON that a reviewer can read past in a diff."""

from __future__ import annotations

import json

import msgspec

MOST_LINES = 1000
LONGEST_TABLE = 30


def lay_out(record: object) -> bytes:
    """Indented. A proof on a whole engine lists hundreds of files several times, and then each list gets one line."""
    # Python's own indenting is ten times slower, and gives the same bytes.
    data = msgspec.json.format(json.dumps(record, sort_keys=True).encode(), indent=2)
    if data.count(b"\n") > MOST_LINES:
        data = _with_tables_folded(json.loads(data), "\n").encode()
    return data + b"\n"


def _with_tables_folded(value: object, new_line: str) -> str:
    if not isinstance(value, dict | list) or not 0 < len(value) <= LONGEST_TABLE:
        return json.dumps(value)
    inner = new_line + "  "
    if isinstance(value, list):
        return "[" + ",".join(inner + _with_tables_folded(item, inner) for item in value) + new_line + "]"
    members = (f"{inner}{json.dumps(key)}: {_with_tables_folded(item, inner)}" for key, item in value.items())
    return "{" + ",".join(members) + new_line + "}"
