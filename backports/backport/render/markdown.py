"""Blocks of Markdown, from pieces that are escaped already. Each is empty if it has nothing to show."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from urllib.parse import quote

from backport.render.escape import markdown_code

MOST_ROWS = 40


def paragraphs(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def bullets(*items: object) -> str:
    return "\n".join(f"- {item}" for item in items if item)


def table(head: Sequence[str], rows: Sequence[Sequence[str]], most: int = MOST_ROWS) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows[:most])]
    more = f"\n\nThe record has {len(rows) - most} more." if len(rows) > most else ""
    return "\n".join(lines) + more if rows else ""


def code_cell(text: str | None) -> str:
    return markdown_code(text, in_table=True) if text else ""


def folded(title: str, content: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{content}\n\n</details>" if content.strip() else ""


def linked(label: str, url: str | None) -> str:
    is_page = url and url.startswith(("https://", "http://"))
    return f"[{label}]({quote(url, safe=':/#?=&%@')})" if url and is_page else label


def clipped(text: str, longest: int) -> str:
    """For text that is yet to be escaped."""
    return text if len(text) <= longest else text[: longest - 1].rstrip() + "…"
