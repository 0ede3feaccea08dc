"""GitHub's own description of its API, from the npm registry, as a judge of requests and replies."""

import fcntl
import json
import re
import shutil
import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import pytest
from openapi_schema_validator import OAS30Validator

from support.releases import CACHE

PACKAGE = "@octokit/openapi@24.0.0"
_EMPTY = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


@cache
def github_description():
    path = CACHE / "github-openapi-24.0.0.json"
    CACHE.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            _download(path)
    return Description(json.loads(path.read_bytes()))


def _download(path):
    if not shutil.which("npm"):
        pytest.skip("needs npm, to get GitHub's OpenAPI description")
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        subprocess.run(["npm", "pack", "--silent", PACKAGE], cwd=scratch, check=True, capture_output=True)
        with tarfile.open(next(Path(scratch).glob("*.tgz"))) as archive:
            Path(scratch, "json").write_bytes(archive.extractfile("package/generated/api.github.com.json").read())
        Path(scratch, "json").rename(path)


class Description:
    def __init__(self, document):
        self.document = document

    def resolve(self, node):
        while "$ref" in node:
            _, _, kind, name = node["$ref"].split("/")
            node = self.document["components"][kind][name]
        return node

    def operation(self, method, path):
        """Of the templates that fit, the one with the fewest variables."""
        paths = self.document["paths"]
        fitting = [
            template
            for template in paths
            if template.count("/") == path.count("/") and re.fullmatch(re.sub(r"\{[^}]+\}", "[^/]+", template), path)
        ]
        assert fitting, f"GitHub has no path {path}"
        return paths[min(fitting, key=lambda template: template.count("{"))][method.lower()]

    def validate(self, value, schema):
        OAS30Validator({**schema, "components": self.document["components"]}).validate(value)

    def check_request(self, method, path, query, body):
        operation = self.operation(method, path)
        parameters = {one["name"]: one for one in map(self.resolve, operation["parameters"]) if one["in"] == "query"}
        for name, text in query.items():
            schema = parameters[name]["schema"]
            self.validate(int(text) if schema["type"] == "integer" else text, schema)
        if method != "GET":
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            self.validate(body, schema)
            assert body.keys() <= schema["properties"].keys(), "GitHub would ignore a field"

    def reply(self, method, path, status, value):
        """The value with every other field that GitHub always sends, once it has been validated."""
        responses = self.operation(method, path)["responses"]
        if status >= 400 and str(status) not in responses:  # Any request can meet these, and few list them.
            schema = {"$ref": "#/components/schemas/basic-error"}
        else:
            schema = self.resolve(responses[str(status)])["content"]["application/json"]["schema"]
        whole = self._completed(value, schema)
        self.validate(whole, schema)
        return whole

    def _completed(self, value, schema):
        schema = self.resolve(schema)
        if options := schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf"):
            return self._completed(value, options[0])
        if value is ... and (schema.get("nullable") or "enum" in schema):
            return None if schema.get("nullable") else schema["enum"][0]
        if isinstance(value, list):
            return [self._completed(item, schema["items"]) for item in value]
        if "properties" not in schema or value is None:
            return _EMPTY.get(schema.get("type"), {}) if value is ... else value
        given = dict.fromkeys(schema.get("required", ()), ...) | ({} if value is ... else value)
        return {name: self._completed(item, schema["properties"][name]) for name, item in given.items()}
