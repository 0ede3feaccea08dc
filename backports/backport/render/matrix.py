"""A grid as text: for a terminal, a JUnit reader, and GitHub's step summary and annotations."""

from __future__ import annotations

from collections import Counter
from xml.etree import ElementTree

from backport.flows.matrix.grid import Cell, Fault, Grid
from backport.render import escape

_LONGEST_COMPLAINT = 400
_MOST_COMPLAINTS = 200


def terminal(grid: Grid) -> str:
    table = [[escape.one_line(text) for text in row] for row in _table(grid, "!")]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    complaints = [f"! {escape.one_line(where)}: {what}" for where, what in _complaints(grid)]
    text = "\n".join([*lines, "", *complaints, *([""] if complaints else []), escape.one_line(_tally(grid))])
    return text.replace("##[", "## [")  # GitHub's runner takes that for a command, anywhere in a line.


def step_summary(grid: Grid) -> str:
    head, *body = [f"| {' | '.join(map(escape.markdown, row))} |" for row in _table(grid, "❌")]
    complaints = [f"- **{escape.markdown(where)}**: {escape.markdown(what)}" for where, what in _complaints(grid)]
    title = f"## Backport matrix: {'passed' if grid.ok else 'failed'}"
    table = [head, "|---" * (len(grid.fixes) + 1) + "|", *body]
    return "\n".join([title, "", escape.markdown(_tally(grid)), "", *table, "", *complaints[:_MOST_COMPLAINTS], ""])


def workflow_commands(grid: Grid) -> list[str]:
    return [
        f"::error title={escape.workflow(where, is_property=True)}::{escape.workflow(what)}"
        for where, what in _complaints(grid)
    ]


def junit(grid: Grid) -> bytes:
    """A suite for each fork and device, and a test for each cell."""
    root = ElementTree.Element("testsuites", name="backport matrix")
    for name, entries in _rows(grid).items():
        suite = ElementTree.SubElement(root, "testsuite", name=escape.visible(name))
        suite.extend([_test_case(name, entry) for entry in entries.values()])
    if grid.missing_shards:
        case = ElementTree.SubElement(ElementTree.SubElement(root, "testsuite", name="shards"), "testcase", name="all")
        ElementTree.SubElement(case, "error", message=f"missing: {', '.join(grid.missing_shards)}")
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _test_case(row: str, entry: Cell | Fault) -> ElementTree.Element:
    case = ElementTree.Element("testcase", classname=escape.visible(row), name=escape.visible(entry.fix))
    if isinstance(entry, Fault) or not entry.ok:
        tag = "error" if isinstance(entry, Fault) or entry.proof == "error" else "failure"
        ElementTree.SubElement(case, tag, message=_short(entry.complaint)).text = escape.visible(entry.complaint)
    if isinstance(entry, Cell):
        case.set("time", str(entry.seconds))
        output = "\n".join(filter(None, [entry.outcome, entry.why, entry.diff]))
        ElementTree.SubElement(case, "system-out").text = escape.visible(output)
    return case


def _row_name(entry: Cell | Fault) -> str:
    return entry.fork if entry.device == "cpu" else f"{entry.fork} ({entry.device})"


def _rows(grid: Grid) -> dict[str, dict[str, Cell | Fault]]:
    order = {row: number for number, row in enumerate(grid.rows)}
    entries: list[Cell | Fault] = [*grid.results, *grid.faults]
    rows: dict[str, dict[str, Cell | Fault]] = {}
    for entry in sorted(entries, key=lambda entry: order.get((entry.fork, entry.device), 0)):
        rows.setdefault(_row_name(entry), {})[entry.fix] = entry
    return rows


def _table(grid: Grid, alarm: str) -> list[list[str]]:
    def text(entry: Cell | Fault | None) -> str:
        if not isinstance(entry, Cell):
            return f"{alarm} fault" if entry else "·"
        outcome = f"{entry.outcome}, needs review" if entry.needs_review else entry.outcome
        return outcome if entry.ok else f"{alarm} {outcome}"

    rows = [[name, *(text(entries.get(fix)) for fix in grid.fixes)] for name, entries in _rows(grid).items()]
    return [["fork", *grid.fixes], *rows]


def _short(text: str) -> str:
    text = escape.one_line(text)
    return text if len(text) <= _LONGEST_COMPLAINT else f"{text[:_LONGEST_COMPLAINT]}…"


def _complaints(grid: Grid) -> list[tuple[str, str]]:
    """Where and what. A fault that a fork's cells share is told once."""
    fixes: dict[tuple[str, str], list[str]] = {}
    for entry in grid.failures:
        fixes.setdefault((_row_name(entry), _short(entry.complaint)), []).append(entry.fix)
    return [(row if labels[1:] else f"{labels[0]} on {row}", what) for (row, what), labels in fixes.items()]


def _tally(grid: Grid) -> str:
    counts = Counter(("failed" if not cell.ok else "as expected" if cell.expected else "") for cell in grid.results)
    counts["proven"] = sum(cell.proof == "proven" for cell in grid.results)
    counts["could not be decided"] = len(grid.faults)
    counts["from the cache"] = sum(cell.cached for cell in grid.results)
    total = len(grid.results) + len(grid.faults)
    parts = [f"{total} cell{'' if total == 1 else 's'}", *(f"{n} {what}" for what, n in counts.items() if what and n)]
    missing = f" Missing shards: {', '.join(grid.missing_shards)}." if grid.missing_shards else ""
    return f"{f'Shard {grid.shard}: ' if grid.shard else ''}{', '.join(parts)}.{missing}"
