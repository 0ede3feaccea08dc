"""Finds blocks with a tree-sitter grammar and a query."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

from msgspec import Struct

from backport.syntax.blocks.model import Block, Parsed, ParseError, Title, nest, title_text

if TYPE_CHECKING:
    from tree_sitter import Node

NAMING_KEYS = ("name", "id", "label", "key", "repo")
"""The keys that give a list item its name, the most trusted first."""

_DOCUMENT_KEYS = (("kind",), ("name",), ("metadata", "name"))
_ROLES = ("definition", "block", "section", "item", "document")
_LONGEST_VALUE = 200


class Grammar(Struct, frozen=True):
    """A grammar's `module`, and a `query` whose captures say what the nodes are.

    | Capture | The node is |
    | `@definition` | a block whose title no sibling may have |
    | `@block` | a block whose title may repeat |
    | `@section` | the first line of a block that lasts until the next section |
    | `@item` | an item of a list, titled by its entries |
    | `@document` | one of the documents in a file, titled by its entries |
    | `@name`, `@label`, `@value` | that part of the block in the same pattern |
    | `@attribute` | part of the block that follows it |
    | `@condition` | an attribute that also labels its block |
    | `@comment` | a comment |
    """

    module: str
    query: str

    def __call__(self, data: bytes) -> Parsed:
        from tree_sitter import QueryCursor

        from backport.syntax.parse import compile_query, parse_with

        root = parse_with(self.module, data).root_node
        matches = [captures for _, captures in QueryCursor(compile_query(self.module, self.query)).matches(root)]
        comments, attributes, conditions = (
            {node for captures in matches for node in captures.get(capture, ())}
            for capture in ("comment", "attribute", "condition")
        )
        by_role: dict[str, list[Block]] = {role: [] for role in _ROLES}
        for captures, role in itertools.product(matches, _ROLES):
            for node in captures.get(role, ()):
                leading = _attributes_before(node, attributes, comments) if attributes else []
                labels = [one for one in leading if one in conditions] + captures.get("label", [])
                title = Title(_text(data, captures.get("name", [])), _text(data, labels))
                value = _text(data, captures.get("value", []))
                start = [*leading, node][0].start_byte
                by_role[role].append(Block(title, start, node.end_byte, role == "definition", value))

        sections = sorted(by_role["section"], key=lambda section: section.start)
        for section, following in itertools.zip_longest(sections, sections[1:]):
            section.end = following.start if following else len(data)
            section.title = section.title if section.title.name else Title("stage", section.title.label)
        _take_in_subtables(by_role["item"], by_role["definition"])
        # Of two blocks with the same bytes, the one that is listed first becomes the outer one.
        outermost = nest(block for role in reversed(_ROLES) for block in by_role[role])
        for item in by_role["item"]:
            item.title = _item_title(item)
        for document in by_role["document"]:
            document.title = Title("", " ".join(filter(None, (_value_at(document, keys) for keys in _DOCUMENT_KEYS))))
        return Parsed(outermost, sorted((node.start_byte, node.end_byte) for node in comments), _first_error(root))


def _text(data: bytes, nodes: list[Node]) -> str:
    texts = (data[node.start_byte : min(node.end_byte, node.start_byte + _LONGEST_VALUE)] for node in nodes)
    return title_text(b" ".join(texts))


def _attributes_before(node: Node, attributes: set[Node], comments: set[Node]) -> list[Node]:
    found: list[Node] = []
    sibling = node.prev_named_sibling
    while sibling is not None and (sibling in attributes or sibling in comments):
        if sibling in attributes:
            found.insert(0, sibling)
        sibling = sibling.prev_named_sibling
    return found


def _take_in_subtables(items: list[Block], tables: list[Block]) -> None:
    """In TOML, a table `[bin.options]` belongs to the item `[[bin]]` before it."""
    named = [item for item in items if item.title.name]
    by_start = {block.start: block for block in [*items, *tables]} if named else {}
    for item in sorted(named, key=lambda item: -item.start):
        while (following := by_start.get(item.end)) and following.title.name.startswith(f"{item.title.name}."):
            item.end = following.end


def _item_title(item: Block) -> Title:
    if name := next(filter(None, (_value_at(item, (key,)) for key in NAMING_KEYS)), None):
        return Title(f"{item.title.name}[{name}]")
    first_key = item.children[0].title.name if item.children else ""
    return Title(f"{item.title.name}[{first_key}]", _value_at(item, (first_key,)))


def _value_at(block: Block, keys: tuple[str, ...]) -> str:
    """The plain value under these nested keys, or nothing."""
    for key in keys:
        child = next((child for child in block.children if child.title.name == key), None)
        if child is None:
            return ""
        block = child
    return "" if block.children else block.value


def _first_error(node: Node) -> ParseError | None:
    if not node.has_error:
        return None
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    message = f"`{node.type}` is missing" if node.is_missing else "this is not valid syntax"
    return ParseError(message, node.start_point[0] + 1)
