"""An interpreter that is ready for a tree's tests, with an honest account of what it has and lacks."""

from __future__ import annotations

import shlex
from collections.abc import Mapping

from msgspec import Struct
from packaging.requirements import Requirement

from backport.formats.environment import Manifest
from backport.prove.environments import store
from backport.prove.environments.fit import unmet
from backport.prove.environments.resolve import TORCH_COMPANIONS
from backport.prove.environments.wanted import Wanted, spelled, without_credentials

_UNKNOWN_VERSION = "0.0.0"


class Environment(Struct, frozen=True):
    """`name` is None for a Python that the tool did not build.

    `variables` go into the test process's environment, and `unbuilt` to `backport_harness.unbuilt.install`. `unmet` has
    a sentence for each requirement of the tree that is not met, and `left_out` the packages that the adapter does
    without. `missing` names the required packages that are absent, and `advice` says how to get them.
    """

    python: str
    name: str | None
    variables: dict[str, str]
    unbuilt: dict[str, object]
    versions: dict[str, str]
    unmet: tuple[str, ...]
    left_out: tuple[str, ...]
    missing: tuple[str, ...]
    advice: str | None


def built_environment(wanted: Wanted, manifest: Manifest) -> Environment:
    python = str(store.python_of(store.folder_of(manifest.name)))
    missing = [r.name for r in _missing(wanted, manifest.versions)]
    advice = (
        f"The environment lacks {', '.join(missing)}, which could not be installed here. "
        "`backport env create` says why; mend that, or name a Python that has them with --python."
    )
    return _environment(wanted, python, manifest.name, manifest.versions, manifest.reasons, advice)


def own_environment(wanted: Wanted, python: str, versions: dict[str, str], *, named: bool) -> Environment:
    """`named` says that the user chose this Python. Otherwise it is the tool's own, which is no place for an engine."""
    missing = _missing(wanted, versions)
    lacks = f"Python lacks {', '.join(r.name for r in missing)}."
    if named:
        advice = f"{lacks} Add --env, or install them: {_install_command(python, missing, versions)}"
    else:
        advice = f"{lacks} Run the same command with --env, which builds an environment for the fork's tests."
    return _environment(wanted, python, None, versions, {}, advice)


def _missing(wanted: Wanted, versions: Mapping[str, str]) -> list[Requirement]:
    return [requirement for requirement in wanted.requirements if requirement.name not in versions]


def _install_command(python: str, missing: list[Requirement], versions: Mapping[str, str]) -> str:
    """The command keeps the torch that is there, so that no other package replaces it with gigabytes of CUDA."""
    kept = [f"torch=={versions['torch']}"] if "torch" in versions else []
    packages = [r.name if kept and r.name in TORCH_COMPANIONS else spelled(r) for r in missing]
    installer = [python, "-m", "pip", "install"] if "pip" in versions else ["uv", "pip", "install", "--python", python]
    return shlex.join([*installer, *packages, *kept])


def _environment(
    wanted: Wanted, python: str, name: str | None, versions: dict[str, str], reasons: Mapping[str, str], advice: str
) -> Environment:
    needs = wanted.needs
    missing = tuple(requirement.name for requirement in _missing(wanted, versions))
    indirect = [f"{name}: not installed ({why})" for name, why in reasons.items() if name not in (*versions, *missing)]
    others = [without_credentials(sentence) for sentence in dict.fromkeys(wanted.declared.unmet)]
    unbuilt = {
        "variables": needs.variables,
        "distributions": _distributions(wanted, versions),
        "stand_ins": list(needs.stand_ins),
        "no_ops": list(needs.no_ops),
        "operators": list(needs.operators),
        "triton_flags": list(needs.triton_flags),
    }
    return Environment(
        python=python,
        name=name,
        variables=dict(needs.variables),
        unbuilt=dict(unbuilt),
        versions=versions,
        unmet=(*unmet(wanted.requirements, versions, reasons), *indirect, *others),
        left_out=tuple(name for name in wanted.left_out if name not in versions),
        missing=missing,
        advice=advice if missing else None,
    )


def _distributions(wanted: Wanted, versions: Mapping[str, str]) -> dict[str, str]:
    """The versions under which the unbuilt project appears to be installed. A real one is hidden only for a label."""
    labels = {wanted.declared.name: "", **wanted.needs.distributions}
    shown = {}
    for name, label in labels.items():
        if name and (label or name not in versions):
            version = (wanted.declared.version or versions.get(name) or _UNKNOWN_VERSION).partition("+")[0]
            shown[name] = f"{version}+{label}" if label else version
    return shown
