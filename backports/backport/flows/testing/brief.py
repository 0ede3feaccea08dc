"""The brief that a `--test-writer` gets, and the script with which it can try its test."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from string import Template

from backport.plan.model import Plan
from backport.prove.evidence import code_files
from backport.prove.neighbours import changed_definitions, definition_text, module_of, tests_near
from backport.prove.python import content
from backport.prove.scratch import write_files
from backport.prove.stage import Stage

_MOST_DEFINITIONS = 8
_MOST_NEARBY = 5
_LONGEST_CODE = 8000


def brief(plan: Plan, test: Path, script: Path, stage: Stage, refusals: Sequence[str]) -> str:
    """`refusals` say why the earlier tries did not count."""
    definitions = changed_definitions(plan.tree, plan.after, code_files(plan.files))
    nearby = tests_near(definitions, plan.after, plan.adapter)[:_MOST_NEARBY]
    spec = plan.fix.spec
    absent = plan.adapter.needs(stage.options.device).stand_ins
    stand_ins = f"These modules are stand-ins, which import, and raise when they are used: {', '.join(absent)}."
    feedback = "".join(f"\n## Try {number} did not count\n\n{why}\n" for number, why in enumerate(refusals, 1))
    return Template(Path(__file__).with_name("brief.md.in").read_text(encoding="utf-8")).substitute(
        test=test,
        message="\n\n".join(commit.message.strip() for commit in spec.commits) or spec.description or spec.title,
        diff=_cut(plan.patch, 4 * _LONGEST_CODE),
        definitions="\n\n".join(_shown(plan, path, name) for path, name in definitions[:_MOST_DEFINITIONS]),
        nearby="\n".join(f"- `{path}`" for path in nearby) or "None imports the changed modules.",
        device="GPU" if stage.options.device == "cuda" else "CPU",
        stand_ins=stand_ins if absent else "",
        run=shlex.join(["sh", str(script)]),
        feedback=feedback,
    )


def _shown(plan: Plan, path: str, name: str) -> str:
    module = module_of(path, plan.after, plan.adapter)
    where = f"`{path}`" + (f", the module `{module}`" if module else "")
    text = definition_text(path, content(plan.after, path), name) if name else None
    if text is None:
        return f"Lines at the top level of {where}."
    return f"`{name}` in {where}:\n\n```\n{_cut(text, _LONGEST_CODE)}\n```"


def _cut(code: bytes, longest: int) -> str:
    text = code.decode(errors="replace").rstrip()
    return text if len(text) <= longest else text[:longest].rpartition("\n")[0] + "\n[The rest is left out here.]"


def write_trial_script(plan: Plan, stage: Stage, scratch: Path, test: str, folder: Path) -> Path:
    """A shell script that runs the test in the scratch copy, with the fix or with `--without-fix`."""
    paths = code_files(plan.files)
    for side, tree in (("without", plan.tree), ("with", plan.after)):
        (folder / side).mkdir()
        write_files(folder / side, {path: tree.read(path) for path in paths})
    environment = stage.environment
    assert environment, "the stage was opened for unbuilt code"
    (folder / "unbuilt.json").write_text(json.dumps(environment.unbuilt))
    search = [stage.folder / "lib", scratch / plan.adapter.root, scratch / "src", scratch]
    variables = {**environment.variables, "PYTHONPATH": os.pathsep.join(map(str, search))}
    variables |= {"TRITON_INTERPRET": "1"} if stage.options.device == "cpu" else {}
    pytest = [stage.python, "-m", "backport_harness.unbuilt", str(folder / "unbuilt.json"), "-q", "--tb=short", test]
    lines = [
        f"cd {shlex.quote(str(scratch))} || exit",
        f"put() {{ rm -f -- {shlex.join(paths)}; cp -R {shlex.quote(str(folder))}/$1/. .; }}",
        'if [ "$1" = --without-fix ]; then trap "put with" EXIT; put without; fi',
        shlex.join(["env", *(f"{name}={value}" for name, value in variables.items()), *pytest]),
    ]
    script = folder / "try.sh"
    script.write_text("\n".join([*lines, ""]))
    return script
