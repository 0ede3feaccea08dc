"""Whatever a released version offered is still there, and can be called in the same way."""

import json
from pathlib import Path

from support import surface

ROOT = Path(__file__).parents[2]
RELEASED = json.loads((ROOT / "tests/fixtures/release-0.1.0/names.json").read_text())
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def takes_the_same_calls(released, today):
    positional = [[one[0] for one in side if one[1] in POSITIONAL] for side in (released, today)]
    by_name = {name: (kind, optional) for name, kind, optional in today}
    kept = all(by_name.get(name) in ((kind, optional), (kind, True)) for name, kind, optional in released)
    added = [one for one in today if one[0] not in {name for name, _, _ in released}]
    in_order = positional[1][: len(positional[0])] == positional[0]
    return kept and in_order and all(optional or kind.startswith("VAR_") for _, kind, optional in added)


def test_commands_keep_their_arguments_and_options():
    today = surface.command_line()
    assert {name: today.get(name) for name in RELEASED["command_line"]} == RELEASED["command_line"]


def test_python_names_take_the_same_calls():
    today = surface.python_names()
    assert RELEASED["python"].keys() - today.keys() == set()
    assert [name for name, old in RELEASED["python"].items() if not takes_the_same_calls(old, today[name])] == []


def test_bridges_keep_their_names():
    assert set(RELEASED["bridges"]) - set(surface.bridge_names(ROOT / "fork_adapters")) == set()


def test_schemas_keep_their_classes_and_fields():
    assert set(RELEASED["schemas"]) - set(surface.schema_fields(ROOT / "schemas")) == set()


def test_a_new_required_parameter_counts_as_a_break():
    released = [["fork", "POSITIONAL_OR_KEYWORD", False]]
    assert takes_the_same_calls(released, [*released, ["device", "KEYWORD_ONLY", True]])
    assert not takes_the_same_calls(released, [*released, ["device", "KEYWORD_ONLY", False]])
    assert not takes_the_same_calls(released, [["device", "POSITIONAL_OR_KEYWORD", True], *released])
