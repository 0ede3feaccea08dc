import re
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from backport.render import escape

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *"\\`*_[]()<>|~&!#+-=@$:.1a \n\r\t\x00\x1b\u202e\udc80\uffff",
    "```",
    "@a",
    "#1",
    "<b>",
    "&amp;",
    "]]>",
    "1. ",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
SEEDED = settings(derandomize=True, max_examples=400, deadline=None, database=None)


def shown(tokens):
    """The text of a paragraph or a cell, which must hold nothing but text and code."""
    inline = [token for token in tokens if token.type == "inline"]
    assert all(child.type in ("text", "code_inline") for token in inline for child in token.children)
    return ["".join(child.content for child in token.children).replace(" ", "") for token in inline]


@SEEDED
@given(TEXTS.filter(escape.one_line))
def test_markdown_stays_text_in_a_paragraph_and_in_a_cell(text):
    wanted = escape.one_line(text).replace(" ", "")
    paragraph = PARSER.parse(escape.markdown(text))

    assert [token.type for token in paragraph] == ["paragraph_open", "inline", "paragraph_close"]
    assert shown(paragraph) == [wanted]
    assert shown(PARSER.parse(f"| a | b |\n|---|---|\n| {escape.markdown(text)} | z |")) == ["a", "b", wanted, "z"]


@SEEDED
@given(TEXTS)
def test_code_cannot_be_closed_from_inside(text):
    [block] = PARSER.parse(escape.markdown_block(text))
    cells = shown(PARSER.parse(f"| a | b |\n|---|---|\n| {escape.markdown_code(text, in_table=True)} | z |"))

    assert block.content == escape.visible(text).removesuffix("\n") + "\n"
    assert cells[2:] == [escape.visible(text).replace("\n", "\\n").replace(" ", ""), "z"]


@SEEDED
@given(TEXTS)
def test_markup_and_workflow_commands(text):
    assert (
        ElementTree.fromstring(f'<a b="{escape.markup(text)}">{escape.markup(text)}</a>').text or ""
    ) == escape.visible(text)
    assert not re.search("[\r\n:,]", escape.workflow(text, is_property=True))


def test_markdown_notifies_nobody_and_leaves_plain_names_readable():
    assert escape.markdown("ask @team about #7, a/b#8 and num_tokens") == "ask `@team` about `#7`, a/b#8 and num_tokens"
