import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from backport.formats.schemas import schemas
from backport.read.adapters import checked_spec
from backport.read.patchsets import Library
from support.cli import backport

ROOT = Path(__file__).parents[2]
TYPED = {"patches/*/*/patch.yaml": "patch-set", "fork_adapters/*/adapter.yaml": "adapter", "matrix.yaml": "matrix"}


def published(name):
    return json.loads((ROOT / f"schemas/{name}.schema.json").read_text())


def test_the_published_schemas_are_current():
    files = {path.name: json.loads(path.read_text()) for path in (ROOT / "schemas").iterdir()}
    assert files == json.loads(json.dumps(schemas())), "run `make schemas`"


@pytest.mark.parametrize("pattern", TYPED)
def test_shipped_files_fit_their_schema(pattern):
    validator = jsonschema.Draft202012Validator(published(TYPED[pattern]))
    documents = [json.loads(json.dumps(yaml.safe_load(path.read_text()), default=str)) for path in ROOT.glob(pattern)]
    assert documents
    assert [error.message for document in documents for error in validator.iter_errors(document)] == []
    assert not validator.is_valid(documents[0] | {"unknown": 1})


def test_the_patterns_of_shipped_adapters_are_valid():
    assert {"vllm", "sglang"} <= {checked_spec(path).name for path in ROOT.glob("fork_adapters/*/adapter.yaml")}


def test_results_fit_their_schema(shop):
    assert jsonschema.Draft202012Validator(published("result")).is_valid(
        backport("apply", shop.fix, *shop.where, "--json").result
    )


def test_the_core_names_no_shipped_fix_or_fork():
    names = [*Library().names(), "1cat", "sglang", "revolta"]
    sources = {path: path.read_text().lower() for path in (ROOT / "backports").rglob("*.py")}
    assert [(path.name, name) for path, text in sources.items() for name in names if name in text] == []
