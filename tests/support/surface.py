"""Describes what users' programs and stored patch sets can call, so that a release can be compared with today."""

import ast
import importlib
import inspect
import json
from pathlib import Path

import click

from backport.cli.main import group

_IMPORTED = {
    "backport": "BackportError EnvironmentFault InputError Result apply status verify",
    "backport.cli.main": "main",
    "backport.result": "AdapterChoice Case CheckResult FileDigests FollowUp HunkResult Problem Proof Result Run",
    "backport_harness": "Absent Fork HarnessFault LoadError OutOfBounds Settings open_fork",
    "backport_harness.graphs": "capture",
    "backport_harness.guards": "Guarded",
    "backport_harness.props": "as_on_a_gpu ignore supply_rearrange without_constructor",
    "backport_harness.conform.run": "OPERATIONS",
    "backport_harness.conform.conventions": "describe_writers slot_zero_writers",
}
_KERNELS = {
    "sample": "uniform",
    "qsa.inputs": "Layout",
    "delta_rule.inputs": "Gates SOFTPLUS_THRESHOLD",
    "delta_rule.chunked": "gated_delta_rule",
    "track.inputs": "Request Rows live_rows static_rows",
    "track.decode": "Completion generate differing_logprobs main",
    "cache_dtype": "parse_cache_dtype is_quantized",
}
_IN_REFERENCE_AND_KERNEL = {
    "qsa": "build_metadata",
    "gdn_split": "split_batch",
    "causal_conv": "prefill update",
    "delta_rule": "gated_delta_rule",
    "track": "load_batch window_positions scatter restore",
    "fp8": "encode decode",
    "kv_store": "store_fp8 store_int8",
    "paged_attention": "paged_attention",
}


def leaf_commands(command=group, words=()):
    """Each command that runs something, with the words that name it."""
    if not isinstance(command, click.Group):
        return [(words, command)]
    names = command.list_commands(None)
    return [leaf for name in names for leaf in leaf_commands(command.get_command(None, name), (*words, name))]


def command_line():
    """For each command's argument or option: whether it is a flag, repeats, or is required."""
    found = {}
    for words, command in leaf_commands():
        for position, parameter in enumerate(p for p in command.params if isinstance(p, click.Argument)):
            found[f"{' '.join(words)} argument {position}"] = [parameter.nargs, parameter.required]
        for parameter in (p for p in command.params if isinstance(p, click.Option)):
            for spelling in parameter.opts:
                found[f"{' '.join(words)} {spelling}"] = [parameter.is_flag, parameter.multiple, parameter.required]
    return found


def python_names():
    """Each public function, class, method and constant, with its parameters."""
    modules = _IMPORTED | {f"backport_kernels.{name}": names for name, names in _KERNELS.items()}
    for package, names in _IN_REFERENCE_AND_KERNEL.items():
        modules |= {f"backport_kernels.{package}.{side}": names for side in ("reference", "kernel")}
    found = {}
    for module_name, names in modules.items():
        module = importlib.import_module(module_name)
        found[module_name] = []
        for name in (name for name in names.split() if hasattr(module, name)):
            value = getattr(module, name)
            found[f"{module_name}:{name}"] = _parameters(value)
            members = vars(value).items() if inspect.isclass(value) else ()
            for member, function in members:
                if inspect.isfunction(function) and not member.startswith("_"):
                    found[f"{module_name}:{name}.{member}"] = _parameters(function)
    return found


def _parameters(value):
    if not callable(value) or (inspect.isclass(value) and value.__init__ is Exception.__init__):
        return []
    if inspect.isclass(value) and issubclass(value, Exception) and not inspect.isfunction(value.__init__):
        return []
    parameters = inspect.signature(value).parameters.values()
    return [[one.name, one.kind.name, one.default is not one.empty] for one in parameters]


def bridge_names(adapters: Path):
    """The top-level names and methods of each shipped bridge. They are read, since only the harness can load them."""
    found = set()
    for file in adapters.glob("*/*.py"):
        where = f"{file.parent.name}/{file.stem}"
        for node in ast.parse(file.read_bytes()).body:
            names = [target.id for target in getattr(node, "targets", ()) if isinstance(target, ast.Name)]
            names += [node.target.id] if isinstance(node, ast.AnnAssign) else []
            names += [node.name] if isinstance(node, ast.FunctionDef | ast.ClassDef) else []
            if isinstance(node, ast.ClassDef):
                names += [f"{node.name}.{one.name}" for one in node.body if isinstance(one, ast.FunctionDef)]
            found |= {f"{where}:{name}" for name in names if not any(p.startswith("_") for p in name.split("."))}
    return sorted(found)


def schema_fields(schemas: Path):
    """Each class under `$defs` in the published schemas, and each of its fields."""
    found = set()
    for file in schemas.glob("*.json"):
        for name, definition in json.loads(file.read_text())["$defs"].items():
            found |= {f"{file.name}:{name}.{field}" for field in definition.get("properties", ())}
    return sorted(found)
