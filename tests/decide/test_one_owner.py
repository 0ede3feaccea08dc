"""Only decide/ makes a status, a proof grade or a result. Other code may compare with one, and pass one on."""

import ast
from pathlib import Path
from typing import get_args

import pytest

import backport
from backport.result import Status, Verdict

PACKAGE = Path(backport.__file__).parent
WORDS = {"status": set(get_args(Status)), "verdict": set(get_args(Verdict)), "proof": set(get_args(Verdict))}
TYPES = {"Status": WORDS["status"], "Verdict": WORDS["verdict"]}
OWNERS = {"Decision": "status", "Proof": "grade", "Result": "results", "status": "status", "verdict": "grade"}
OWNERS |= {"proof": "grade", "Status": "status", "Verdict": "grade"}


def words_in(node):
    """The constants that an expression may evaluate to."""
    if isinstance(node, ast.IfExp):
        return words_in(node.body) | words_in(node.orelse)
    if isinstance(node, ast.BoolOp | ast.Tuple):
        return set().union(*map(words_in, node.values if isinstance(node, ast.BoolOp) else node.elts))
    return {node.value} if isinstance(node, ast.Constant) else set()


def made_in(source):
    """What a module makes: by calling a class, by a keyword or an assignment of that name, or by returning it."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in ("Decision", "Proof", "Result"):
            yield node.func.id
        elif isinstance(node, ast.keyword) and words_in(node.value) & WORDS.get(node.arg, set()):
            yield node.arg
        elif isinstance(node, ast.Assign):
            names = (target.attr for target in node.targets if isinstance(target, ast.Attribute))
            yield from (name for name in names if words_in(node.value) & WORDS.get(name, set()))
        elif isinstance(node, ast.FunctionDef) and node.returns:
            returned = [one.value for one in ast.walk(node) if isinstance(one, ast.Return)]
            named = {one.id for one in ast.walk(node.returns) if isinstance(one, ast.Name)} & TYPES.keys()
            yield from (name for name in named if any(words_in(value) & TYPES[name] for value in returned))


def test_each_verdict_has_one_owner():
    sources = {path.relative_to(PACKAGE).as_posix(): path.read_text() for path in PACKAGE.rglob("*.py")}
    del sources["result.py"]  # It holds the defaults that decoding needs.
    made = {(path, what) for path, source in sources.items() for what in made_in(source)}
    assert {(path, what) for path, what in made if path != f"decide/{OWNERS[what]}.py"} == set()
    assert {"Decision", "Proof", "Result"} <= {what for _, what in made}


@pytest.mark.parametrize(
    "source",
    [
        "replace(result, status='present' if found else 'conflict')",
        "result.proof = 'proven'",
        "Result(fix=label, status=word)",
        "def judge() -> tuple[Verdict, str]:\n    return 'passes', ''",
    ],
)
def test_the_search_sees_each_way_to_make_one(source):
    assert list(made_in(source))


@pytest.mark.parametrize("module", ["status", "grade"])
def test_the_rules_import_only_values(module):
    nodes = ast.walk(ast.parse((PACKAGE / f"decide/{module}.py").read_text()))
    imported = {
        node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module.startswith("backport")
    }
    assert {name.split(".")[1] for name in imported} <= {"errors", "result", "formats", "model", "decide"}
