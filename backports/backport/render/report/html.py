"""One page that needs no other file and no network."""

from __future__ import annotations

import base64
import hashlib
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup

from backport import __version__
from backport.provenance import origin
from backport.render.escape import visible
from backport.render.report import wording
from backport.render.report.grid import LEGEND, Cell
from backport.result import Case, Proof

_PAGE = Path(__file__).with_name("page")
_MOST_DIFF_LINES = 2000


def render(title: str, cells: Sequence[Cell], alerts: Sequence[str] = ()) -> str:
    """The longer of the two axes runs down the page. `alerts` concern the page as a whole."""
    forks, fixes = (list(dict.fromkeys(getattr(cell, axis) for cell in cells)) for axis in ("fork", "fix"))
    by_fork = len(forks) > 1 and len(forks) >= len(fixes)
    places = {(one.fork, one.fix) if by_fork else (one.fix, one.fork): number for number, one in enumerate(cells)}
    style, script = ((_PAGE / name).read_text(encoding="utf-8") for name in ("style.css", "script.js"))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else visible(str(value)),
    )
    environment.globals.update(
        wording=wording, origin=origin, diff_lines=_diff_lines, paired_cases=_paired_cases, shell=shlex.join
    )
    return environment.get_template("page.html").render(
        title=title,
        alerts=alerts,
        cells=cells,
        forks=forks,
        fixes=fixes,
        corner="Fork" if by_fork else "Fix",
        rows=forks if by_fork else fixes,
        columns=fixes if by_fork else forks,
        places=places,
        legend=LEGEND,
        tones=Counter(cell.tone for cell in cells),
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}",
        version=__version__,
    )


def _source(text: str) -> str:
    """The page's policy allows exactly our own style and script, should any text ever get past the escaping."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _diff_lines(diff: str) -> Iterator[tuple[str, str]]:
    lines = diff.removesuffix("\n").split("\n")
    in_header = True
    for line in lines[:_MOST_DIFF_LINES]:
        in_header = line.startswith("diff ") or (in_header and not line.startswith("@@"))
        kind = "file" if in_header else {"+": "add", "-": "del", "@": "at"}.get(line[:1], "same")
        yield kind, line.removesuffix("\r")
    if len(lines) > _MOST_DIFF_LINES:
        yield "at", f"{wording.count(len(lines) - _MOST_DIFF_LINES, 'more line')} not shown"


def _paired_cases(proof: Proof) -> list[tuple[str, list[Case | None]]]:
    """Each test with its outcome in each run, those that did not always pass first."""
    runs = [{case.id: case for case in run.cases} for _, run in wording.runs_of(proof)]
    rows = [(name, [run.get(name) for run in runs]) for name in dict.fromkeys(name for run in runs for name in run)]
    return sorted(rows, key=lambda row: all(case and case.outcome == "passed" for case in row[1]))
