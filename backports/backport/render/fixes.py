"""Patch sets and other fixes, as `list` and `show` describe them."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence

import click

from backport.model.fix import Fix
from backport.plan.problems import missing_prerequisite, reference
from backport.render.escape import visible
from backport.render.results import print_diff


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


def print_list(fixes: Sequence[Fix]) -> None:
    rows = [(fix.label, fix.spec.engine or "-", reference(fix.spec.origin) or "-", fix.spec.title) for fix in fixes]
    rows = [("FIX", "ENGINE", "ORIGIN", "TITLE"), *rows]
    widths = [max(len(row[column]) for row in rows) for column in range(4)]
    for row in rows:
        click.echo(visible("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()))


def print_fix(fix: Fix) -> None:
    click.secho(visible(f"{fix.label}  {fix.spec.title}"), bold=True)
    for text in (fix.spec.description, *(commit.message for commit in fix.spec.commits)):
        if text.strip():
            wrapped = (textwrap.fill(line, 110) if len(line) > 120 else line for line in text.strip().split("\n"))
            click.echo("\n" + visible(textwrap.indent("\n".join(wrapped), "  ")))
    click.echo()
    for key, value in _facts(fix):
        if value:
            click.echo(f"  {click.style(key.ljust(13), dim=True)}{visible(value)}")
    print_diff(diff_of(fix), whole=True)


def diff_of(fix: Fix) -> str:
    if not fix.changes:
        return ""
    from backport.patch.diffs import format_diff

    return b"".join(format_diff(change.files) for change in fix.changes).decode(errors="replace")


def _facts(fix: Fix) -> Iterator[tuple[str, str | None]]:
    spec = fix.spec
    yield from (("origin", reference(spec.origin)), ("author", spec.origin.author), ("engine", spec.engine))
    yield "advisories", ", ".join(spec.advisories)
    yield from (("prerequisite", missing_prerequisite(entry).message) for entry in spec.prerequisites)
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
