"""Keeps text from a commit, a path or a test as text, in each format that we write.

Control characters are spelled out and not dropped, so that a reader sees that they were there.
"""

from __future__ import annotations

import re

from backport.model.harmless import disarm
from backport.model.references import BARE_NUMBER

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&$!]|(?<![^\W_])_|_(?![^\W_])|^[#+=/-]|(?<=\d)[.)](?= |$)")
# A forge turns these into links and notifications after it has removed escapes, but never inside code.
_ACTIVE = re.compile(rf"((?<!\w)@[A-Za-z0-9][\w/-]*|{BARE_NUMBER})")


def visible(text: str) -> str:
    """Text that holds only characters that a terminal, HTML and XML 1.0 show as themselves."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(visible(text).split())


def markdown(text: str) -> str:
    """One line of Markdown, also for a table cell, that mentions nobody, and links to or closes no issue."""
    parts = _ACTIVE.split(disarm(one_line(text)))
    return "".join(
        f"`{part}`" if index % 2 else _MARKDOWN.sub(r"\\\g<0>", part) for index, part in enumerate(parts)
    ).replace("``", "` `")


def markdown_code(text: str, *, in_table: bool = False) -> str:
    """A code span. A table is split into cells before spans are read, so there a pipe needs its escape."""
    text = visible(text).replace("\n", "\\n") or " "
    if in_table:
        text = text.replace("\\|", "\\ |").replace("|", "\\|")
    fence = _fence(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"


def markdown_block(text: str, language: str = "") -> str:
    """A fenced block that nothing in the text can close."""
    text = visible(text).removesuffix("\n")
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def markup(text: str) -> str:
    """For HTML or XML, in an element or a quoted attribute. With ElementTree, which escapes, use `visible`."""
    import html

    return html.escape(visible(text))


def workflow(text: str, *, is_property: bool = False) -> str:
    """The message of a GitHub workflow command, or one of its properties."""
    text = visible(text).replace("%", "%25").replace("\n", "%0A")
    return text.replace(":", "%3A").replace(",", "%2C") if is_property else text


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
