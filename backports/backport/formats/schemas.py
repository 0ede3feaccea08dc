"""Writes the published JSON Schemas: python -m backport.formats.schemas FOLDER"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import msgspec

from backport.formats.adapter import AdapterSpec
from backport.formats.config import Config
from backport.formats.matrix import Matrix
from backport.formats.patchset import PatchSet, PortSpec
from backport.formats.record import Facts
from backport.result import Result

TYPED = {"patch-set": PatchSet, "port": PortSpec, "adapter": AdapterSpec, "backport": Config, "matrix": Matrix}
WRITTEN = {"result": Result, "record": Facts}


def schemas() -> dict[str, dict[str, Any]]:
    """By file name."""
    typed = {name: _lenient(msgspec.json.schema(kind)) for name, kind in TYPED.items()}
    written = {name: msgspec.json.schema(kind) for name, kind in WRITTEN.items()}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {f"{name}.schema.json": dialect | schema for name, schema in (typed | written).items()}


def _lenient(schema: Any) -> Any:
    """In the files that people type, one word may stand for a list of one."""
    if isinstance(schema, list):
        return [_lenient(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if schema.get("type") == "array" and schema.get("items", {}).get("type") == "string":
        return {"anyOf": [schema, schema["items"]]}
    return {key: _lenient(value) for key, value in schema.items()}


if __name__ == "__main__":
    for file_name, content in schemas().items():
        Path(sys.argv[1], file_name).write_text(json.dumps(content, indent=2) + "\n")
