"""backport show"""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from backport.cli import options
from backport.cli.common import json_option, patches_option, plain, print_json, target_option
from backport.errors import Exit

if TYPE_CHECKING:
    from backport.model.fix import Fix


def summary(fix: Fix) -> dict[str, object]:
    spec = fix.spec
    return {
        "fix": fix.label,
        "name": spec.name,
        "version": spec.version,
        "title": spec.title,
        "engine": spec.engine,
        "origin": spec.origin,
        "digest": fix.digest,
        "folder": fix.folder and str(fix.folder),
        "left_out": spec.left_out,
    }


@click.command("show")
@options.fix_argument
@target_option
@patches_option
@options.from_option
@json_option
def command(**given: Any) -> int:
    """Describe a patch set, a patch file or, with --from, an upstream commit."""
    from backport.render.results import print_diff

    fix = options.workspace_from(given).fix(given["fix"], Path())
    diff = _diff(fix)
    if given["as_json"]:
        print_json(results=[summary(fix) | {"patch_set": fix.spec, "ports": [p.name for p in fix.ports], "diff": diff}])
        return Exit.OK
    click.secho(plain(f"{fix.label}  {fix.spec.title}"), bold=True)
    for text in (fix.spec.description, *(commit.message for commit in fix.spec.commits)):
        if text.strip():
            wrapped = (textwrap.fill(line, 110) if len(line) > 120 else line for line in text.strip().split("\n"))
            click.echo("\n" + plain(textwrap.indent("\n".join(wrapped), "  ")))
    click.echo()
    for key, value in _facts(fix):
        if value:
            click.echo(f"  {click.style(key.ljust(13), dim=True)}{plain(value)}")
    print_diff(diff, whole=True)
    return Exit.OK


def _diff(fix: Fix) -> str:
    if not fix.changes:
        return ""
    from backport.patch.diffs import format_diff

    return b"".join(format_diff(change.files) for change in fix.changes).decode(errors="replace")


def _facts(fix: Fix) -> Iterator[tuple[str, str | None]]:
    from backport.plan.problems import missing, reference

    spec = fix.spec
    yield from (("origin", reference(spec.origin)), ("author", spec.origin.author), ("engine", spec.engine))
    yield "advisories", ", ".join(spec.advisories)
    yield from (("prerequisite", missing(entry).message) for entry in spec.prerequisites)
    yield from (("not affected", evidence.reason) for evidence in spec.not_affected)
    for edit in spec.edits:
        places = dict.fromkeys(entry.scope or entry.files[0] for entry in edit.alternatives)
        yield "edit", f"{edit.name}, in {' or '.join(places)}"
    if spec.regression:
        yield "regression", f"{spec.regression.kind} {' '.join(spec.regression.tests)}"
        yield from (("not tested", note) for note in spec.regression.not_tested)
    else:
        yield "regression", "none"
    yield "left out", ", ".join(spec.left_out)
    yield "ports", ", ".join(port.name for port in fix.ports)
    yield from (("digest", f"sha256:{fix.digest}"), ("folder", str(fix.folder or "")))
