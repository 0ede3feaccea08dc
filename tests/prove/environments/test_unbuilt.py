"""The stand-ins and other levers, each in a process of its own, since they change the interpreter."""

import json
import subprocess
import sys
import textwrap

import pytest

SPEC = {
    "stand_ins": ["gpu_ops", "mill._C", "colorsys"],
    "no_ops": ["gpu_ops.shutdown"],
    "triton_flags": ["probe.HAS_TRITON"],
    "operators": ["_C*"],
    "distributions": {"Mill": "1.5+cpu"},
    "variables": {"MILL_ON_CPU": "1"},
}
PRELUDE = f"""
import json, sys, traceback
from backport_harness import unbuilt
unbuilt.install({SPEC!r}, "tree")
sys.path[:0] = [__import__("os").path.abspath(name) for name in ("tree", "libraries")]
def outcome(function):
    try:
        return repr(function())
    except Exception as error:
        return type(error).__name__
"""


@pytest.fixture
def run(tmp_path):
    def run(engine, expression, **libraries):
        """The value of the expression, which may import `mill`, and the uses that were noted."""
        files = {"tree/mill/__init__.py": engine} | {f"libraries/{name}": text for name, text in libraries.items()}
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(textwrap.dedent(text))
        script = f"{PRELUDE}\nimport mill\nprint(json.dumps([{expression}, unbuilt.take_uses()]))"
        done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return tuple(json.loads(done.stdout))

    return run


def test_a_module_can_be_defined_on_stand_ins_without_a_use(run):
    engine = """
        import typing
        import gpu_ops.fused.norm as norm, gpu_ops.graphs
        import mill._C
        from gpu_ops import *
        from gpu_ops.types import Handle, _Private, KernelError
        from . import _C
        from ._C import rope

        @gpu_ops.jit(cache=True)
        def kernel(a: Handle | None, b: typing.Optional[Handle[int]]): ...

        class Worker(gpu_ops.Actor, dict, remote=True): ...

        def plain():
            from gpu_ops.lazy import unused
            try:
                gpu_ops.shutdown()
                return isinstance(1, Handle) or int("x")
            except KernelError:
                return "wrong"
            except ValueError:
                return "right"
    """
    (result, said), uses = run(engine, "[mill.plain(), unbuilt.substitutions()]")
    assert (result, uses) == ("right", [])
    assert [sentence.split()[0] for sentence in said] == ["gpu_ops", "gpu_ops.shutdown", "mill._C"]


def test_every_real_use_raises_and_is_noted(run):
    uses = ["g.a()", "bool(g.b)", "g.c + 1", "1 + g.d", "list(g.e)", "g.f[0]", "g.h == 3", "g.i < 3", "g.__version__"]
    uses += ["decorated()", "Derived()", "made_early.method()"]
    engine = f"""
        import gpu_ops as g
        @g.jit
        def decorated(): ...
        class Derived(g.Base): ...
        made_early = g.make()
        USES = [{", ".join(f"lambda: {use}" for use in uses)}]
    """
    outcomes, noted = run(engine, "[outcome(use) for use in mill.USES]")
    assert outcomes == ["StandInUsed"] * len(uses)
    assert noted == [f"gpu_ops.{name}" for name in [*"abcdefhi", "__version__", "jit", "Base", "make.method"]]


def test_a_swallowed_use_is_noted_once(run):
    engine = """
        from gpu_ops import norm
        def careful():
            try:
                return norm()
            except Exception:
                return "fallback"
    """
    assert run(engine, "[mill.careful(), unbuilt.take_uses()]") == (["fallback", ["gpu_ops.norm"]], [])


def test_whoever_asks_whether_the_module_is_there_learns_the_truth(run):
    engine = """
        import contextlib, importlib.util, gpu_ops, colorsys
        def guarded():
            try:
                import gpu_ops
            except (OSError, ImportError):
                return "absent"
        def suppressed():
            with contextlib.suppress(ImportError):
                import gpu_ops
                return "present"
        def insisting():
            try:
                import gpu_ops
            except ImportError as error:
                raise RuntimeError("install it") from error
            return gpu_ops
        def through_library():
            import library
        def unlisted():
            import other_ops
        ASKING = [guarded, suppressed, insisting, through_library, unlisted]
        ASKING += [lambda: importlib.util.find_spec("gpu_ops"), lambda: colorsys.rgb_to_hsv(0, 0, 0)]
    """
    outcomes, _ = run(engine, "[outcome(ask) for ask in mill.ASKING]", **{"library.py": "import gpu_ops"})
    absent = "ModuleNotFoundError"
    assert outcomes == ["'absent'", "None", "<stand-in for gpu_ops>", absent, absent, "None", "(0.0, 0.0, 0)"]


@pytest.mark.parametrize(
    ("wrapper", "expected"),
    [
        ("raise ImportError('needs its compiled part')", "<stand-in for gpu_ops.attend>"),
        ("from os import misspelt", "ImportError"),
        ("import other_ops", "ModuleNotFoundError"),
        ("import unlisted", "ImportError"),
        ("def check():\n    raise ImportError\ncheck()", "ImportError"),
        ("raise RuntimeError", "RuntimeError"),
    ],
)
def test_only_a_listed_modules_own_refusal_to_load_gets_a_stand_in(run, wrapper, expected):
    engine = """
        def attend():
            from gpu_ops import attend
            return attend
    """
    libraries = {"gpu_ops.py": wrapper, "unlisted.py": "raise ImportError('needs its compiled part')"}
    assert run(engine, "outcome(mill.attend)", **libraries) == (expected, [])


@pytest.mark.skipif(sys.version_info < (3, 11), reason="Python 3.10 keeps the frame")
def test_a_failed_import_ends_in_the_trees_own_frame(run):
    engine = """
        import traceback
        def load():
            import mill.gone
        def last_frame():
            try:
                load()
            except ImportError as error:
                return traceback.extract_tb(error.__traceback__)[-1].name
    """
    assert run(engine, "mill.last_frame()") == ("load", [])


def test_a_child_process_gets_the_levers_and_its_uses_count(run):
    engine = """
        import importlib.metadata, os, subprocess, sys, gpu_ops
        def report():
            print(importlib.metadata.version("mill"), os.environ["MILL_ON_CPU"], sys.modules["sitecustomize"].OWN)
            gpu_ops.norm()
        def in_child():
            env = {**os.environ, "PYTHONPATH": os.pathsep.join([os.environ["PYTHONPATH"], *sys.path[:2]])}
            command = [sys.executable, "-c", "import mill; mill.report()"]
            return subprocess.run(command, env=env, capture_output=True, text=True).stdout
    """
    assert run(engine, "mill.in_child()", **{"sitecustomize.py": "OWN = 7"}) == ("1.5+cpu 1 7\n", ["gpu_ops.norm"])


@pytest.mark.parametrize("interpreted", [False, True])
def test_a_triton_flag_follows_the_interpreter(run, monkeypatch, interpreted):
    monkeypatch.setenv("TRITON_INTERPRET", str(int(interpreted)))
    probe = {"probe.py": "HAS_TRITON = False"}
    assert run("from probe import HAS_TRITON", "mill.HAS_TRITON", **probe) == (interpreted, [])


def test_unbuilt_operators_and_torchvision_beside_the_real_torch(run):
    engine = """
        import torch, torchvision
        fused = torch.ops._C.fused
        try:
            optional = torch.ops._C.optional
        except AttributeError:
            optional = None
        USES = [
            lambda: optional,
            fused,
            lambda: hasattr(torch.ops._C, "probed"),
            lambda: torch.ops._C.rms_norm(),
            lambda: torch.ops.mill.misspelt(),
            lambda: torch.ops.torchvision.nms(torch.ones(1), torch.ones(1), 0.5),
        ]
    """
    vision = {
        "torchvision/__init__.py": "import torch\nfrom . import _meta_registrations",
        "torchvision/_meta_registrations.py": "import torch\ntorch.ops.torchvision.nms, torch.ops.torchvision.qnms",
    }
    outcomes, uses = run(engine, "[outcome(use) for use in mill.USES]", **vision)
    assert outcomes == ["None", "StandInUsed", "False", "AttributeError", "AttributeError", "StandInUsed"]
    assert uses == ["torch.ops._C.fused", "torch.ops._C.rms_norm", "torchvision.ops.nms"]


def test_a_shape_function_is_dropped_only_for_an_unbuilt_operator(run):
    engine = """
        import torch
        library = torch.library.Library("_C", "FRAGMENT")
        library.define("built(Tensor x) -> Tensor")

        @torch.library.register_fake("_C::unbuilt")
        def doubled(x):
            return x.new_empty(2 * len(x))

        torch.library.register_fake("_C::unbuilt_too.out", doubled)
        torch.library.register_fake("_C::built", doubled)
        USES = [
            lambda: len(torch.ops._C.built(torch.empty(3, device="meta"))),
            lambda: torch.ops._C.unbuilt(),
            lambda: torch.library.register_fake("mill::misspelt", doubled),
        ]
    """
    (outcomes, said), uses = run(engine, "[[outcome(use) for use in mill.USES], unbuilt.substitutions()]")
    assert (outcomes, uses) == (["6", "AttributeError", "RuntimeError"], ["torch.ops._C.unbuilt"])
    assert [sentence.split()[0] for sentence in said] == ["_C::unbuilt", "_C::unbuilt_too.out"]
