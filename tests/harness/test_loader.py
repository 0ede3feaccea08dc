import dataclasses
import hashlib
import inspect
import sys

import pytest

from backport_harness import Absent, Fork, HarnessFault, LoadError, Settings
from backport_harness.ledger import LEDGER
from support.git import snapshot, write_files
from support.toy import dedented

OURS = ("toy", "backport_bridge", "not_installed")


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(LEDGER, "loaded", {})
    monkeypatch.setattr(LEDGER, "substitutions", set())

    def load(files, **settings):
        write_files(tmp_path / "tree", dedented({"toy/__init__.py": "", **files}))
        return Fork(Settings(folder=str(tmp_path / "tree"), packages=["toy"], **settings))

    yield load
    for name in [name for name in sys.modules if name.partition(".")[0] in OURS]:
        del sys.modules[name]


MEANINGS = {
    "only what is needed runs": "import not_installed\nraise SystemExit\nA = 2\nresult = A + 1",
    "one name of an import": "from os import sep, no_such_name\nresult = 3 * len(sep)",
    "a global used in a function": "def f():\n    return LATER\nLATER = 3\nresult = f()",
    "a branch": "import sys\nif sys.maxsize < 0:\n    result = 1\nelif True:\n    result = 3\nelse:\n    result = 2",
    "the rest of a branch": "if True:\n    import not_installed\n    result = 3",
    "a fallback": "try:\n    import not_installed\n    result = 1\nexcept ImportError:\n    result = 3",
    "a fallback for our module": "try:\n    from toy._C import result\nexcept ImportError:\n    result = 3",
    "a rebound name": "x = 3\nresult = x\nx = 4",
    "a wrapped function": "def f():\n    return 2\nold = f\ndef f():\n    return old() + 1\nresult = f()",
    "augmented assignment": "result = 1\nresult += 2",
    "a filled-in table": "T = {}\nT['a'] = 1\nT.update(b=1)\nfor k in 'c':\n    T[k] = 1\nresult = len(T)",
    "a shadowed builtin": "def len(_):\n    return 3\ndef f():\n    return len('')\nresult = f()",
    "a builtin ahead of its shadow": "result = len('abc')\nlen = None",
    "an annotation": "def f(x: NoSuchType) -> NoSuchType:\n    return x\nresult: NoSuchType = f(3)",
    "a class body": "N = 3\nclass C:\n    n = N\nresult = C.n",
    "a comprehension": "N = 1\nresult = sum([N for _ in range(3)])",
    "a global statement": "n = 2\ndef bump():\n    global n\n    n += 1\n    return n\nresult = bump()",
    "a global as it is now": "n = 2\ndef bump():\n    global n\n    n += 1\n_ = bump()\nresult = (_, n)[1]",
    "a star import": "from toy.other import *\nresult = THREE",
    "a relative import": "from . import other\nfrom .other import THREE\nresult = min(THREE, other.THREE)",
    "a module's own __getattr__": "import toy.other as other\nresult = other.made_up",
}


@pytest.mark.parametrize("source", MEANINGS.values(), ids=MEANINGS)
def test_a_definition_means_what_it_means_in_python(load, source):
    fork = load({"toy/m.py": source, "toy/other.py": "THREE = 3\ndef __getattr__(name):\n    return 3"})
    assert fork.get("toy.m:result") == 3


def test_dataclass_keeps_class_variables_out_of_its_fields(load):
    source = "from dataclasses import dataclass\nfrom typing import ClassVar\n@dataclass\nclass C:\n"
    fork = load({"toy/m.py": source + "    kind: ClassVar[str] = 'c'\n    size: int"})
    assert [field.name for field in dataclasses.fields(fork.get("toy.m:C"))] == ["size"]


def test_function_wins_over_the_submodule_of_its_name(load):
    fork = load({"toy/__init__.py": "from .f import f", "toy/f.py": "def f():\n    return 3"})
    fork.get("toy.f")
    assert fork.get("toy:f")() == 3


def test_type_checking_import_never_runs(load):
    fork = load({"toy/m.py": "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import not_installed"})
    assert not fork.has("toy.m:not_installed")


def test_failure_names_its_line_each_time_and_is_not_absence(load):
    fork = load({"toy/m.py": "from toy.n import x\ny = x", "toy/n.py": "\nx = {}.nothing"})
    for _ in range(2):
        with pytest.raises(LoadError, match=r"toy/n\.py:2 could not be loaded: AttributeError"):
            fork.has("toy.m:y")


def test_syntax_error_is_a_load_error(load):
    with pytest.raises(LoadError, match=r"toy/m\.py is not valid in Python"):
        load({"toy/m.py": "def f(:"}).get("toy.m:f")


def test_first_existing_name_is_taken(load):
    fork = load({"toy/new/m.py": "class C:\n    x = 3"})
    assert fork.get("toy.old.m:C.x", "toy.new.m:C.y", "toy.new.m:C.x") == 3
    with pytest.raises(Absent, match=r"no toy\.old:C or toy\.new\.m:D"):
        fork.get("toy.old:C", "toy.new.m:D")


def test_overlay_replaces_adds_and_deletes_without_touching_the_tree(load, tmp_path):
    patched = write_files(tmp_path / "overlay", {"m.py": "def f():\n    return 'patched'\n"}) / "m.py"
    overlay = {"toy/m.py": str(patched), "toy/added/m.py": str(patched), "toy/gone.py": None}
    fork = load({"toy/m.py": "def f():\n    return 'old'", "toy/gone.py": "x = 1"}, overlay=overlay)
    before = snapshot(tmp_path / "tree")

    assert fork.get("toy.m:f")() == fork.get("toy.added.m:f")() == "patched"
    assert "patched" in inspect.getsource(fork.get("toy.m:f")), "Triton compiles what inspect finds"
    assert fork.search("patched") == ["toy.added.m", "toy.m"]
    with pytest.raises(ModuleNotFoundError):
        __import__("toy.gone")
    assert LEDGER.loaded == dict.fromkeys(
        ["toy/m.py", "toy/added/m.py"], hashlib.sha256(patched.read_bytes()).hexdigest()
    )
    assert snapshot(tmp_path / "tree") == before


def test_installed_copy_is_never_used(load, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write_files(tmp_path / "site", {"toy/__init__.py": "", "toy/m.py": "x = 'installed'"}))
    fork = load({"python/toy/n.py": "from toy.m import x"}, root="python")
    with pytest.raises(LoadError, match=r"toy\.m"):
        fork.get("toy.n:x")


def test_second_tree_is_refused(load):
    load({}).get("toy")
    with pytest.raises(HarnessFault, match="only one tree"):
        load({})


def test_substitutions_are_reported_when_used(load):
    fork = load({"toy/m.py": "from not_installed.sub import twice\nGPU = probe()\nSPARE = probe()\nx = twice(GPU)"})
    fork.preset("toy.m:GPU", 2, because="two")
    fork.preset("toy.m:SPARE", 0, because="unused")
    fork.stand_in("not_installed.sub", because="doubles", twice=lambda x: 2 * x, spare=None)

    assert fork.get("toy.m:x") == 4
    with fork.substitute(fork.get("toy.m"), "x", 5, because="five"):
        assert fork.get("toy.m:x") == 5
    assert fork.get("toy.m:x") == 4
    assert LEDGER.substitutions == {"toy.m:GPU: two", "not_installed.sub.twice: doubles", "toy.m.x: five"}
    assert not hasattr(sys.modules["not_installed.sub"], "is_cuda")
    with pytest.raises(HarnessFault, match="in use already"):
        fork.preset("toy.m:x", 0, because="late")


def test_nearest_bridge_wins_and_reaches_its_parent(load, tmp_path):
    child = write_files(tmp_path / "child", {"op.py": "def run(f):\n    return f.inherited(__file__).run(f) + 1"})
    parent = write_files(tmp_path / "parent", {"op.py": "from .base import N\nrun = lambda f: N", "base.py": "N = 2"})
    fork = load({}, bridges=[str(child), str(parent)])
    assert fork.bridge("op").run(fork) == 3
    with pytest.raises(Absent, match=r"no bridge other\.py"):
        fork.bridge("other")


def test_a_class_body_does_not_see_what_the_file_does_later(load):
    source = """
        class Field:
            is_open = True

            def __set_name__(self, owner, name):
                assert Field.is_open

        class Settings:
            size = Field()

        Field.is_open = False
    """
    fork = load({"toy/settings.py": source})
    assert type(fork.get("toy.settings:Settings").size).__name__ == "Field"
    assert fork.get("toy.settings:Field").is_open is False
