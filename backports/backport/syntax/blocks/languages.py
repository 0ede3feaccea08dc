"""The languages that are merged by lines within their blocks, as data. To add one, add a record."""

from __future__ import annotations

import posixpath
from collections.abc import Callable
from fnmatch import fnmatchcase

from msgspec import Struct

from backport.syntax.blocks.cmake import parse_cmake
from backport.syntax.blocks.grammar import NAMING_KEYS, Grammar
from backport.syntax.blocks.model import Parsed, ParseError
from backport.syntax.blocks.validators import validate_dockerfile, validate_json, validate_toml, validate_yaml
from backport.syntax.languages import language_of


class BlockLanguage(Struct, frozen=True):
    """`files` are patterns for a file's name, and `parse` finds the blocks of a whole file.

    A patch's hunk or a template does not parse. There a line that fits one of `openers` begins a block, titled by the
    groups `name` and `label`. The block lasts while lines are indented further, or, if the language `is_flat`, until
    the next opener. `comment` is the pattern of a comment there.

    `validate` says whether a file is valid, and without it `parse` does. `may_have_comments` says that some programs
    accept comments, which `validate` rejects.
    """

    name: str
    files: tuple[str, ...]
    parse: Callable[[bytes], Parsed]
    openers: tuple[bytes, ...]
    comment: bytes
    is_flat: bool = False
    validate: Callable[[bytes], ParseError | None] | None = None
    may_have_comments: bool = False


_HASH_COMMENT = rb"(?<!\S)#.*"
_SLASH_COMMENT = rb"(?<!\S)(?://.*|/\*(?s:.*?)(?:\*/|\Z))"

RUST = BlockLanguage(
    "Rust",
    files=("*.rs",),
    parse=Grammar(
        "tree_sitter_rust",
        r"""
        (function_item name: (_) @name) @definition
        (struct_item name: (_) @name) @definition
        (enum_item name: (_) @name) @definition
        (trait_item name: (_) @name) @definition
        (mod_item name: (_) @name body: (_)) @block
        (const_item name: (_) @name) @block
        (static_item name: (_) @name) @block
        (macro_definition name: (_) @name) @block
        (impl_item "impl" @name !trait type: (_) @name) @block
        (impl_item "impl" @name trait: (_) @name "for" @name type: (_) @name) @block
        (attribute_item) @attribute
        ((attribute_item) @condition (#match? @condition "^#.cfg[ (]"))
        [(line_comment) (block_comment)] @comment
        """,
    ),
    openers=(
        rb"\s*(?:(?:pub(?:\(.*?\))?|const|async|unsafe|extern \S+) +)*(?:fn|struct|enum|trait|mod) +(?P<name>\w+)",
        rb"\s*(?:unsafe +)?(?P<name>impl\b[^{]*)\{",
    ),
    comment=_SLASH_COMMENT,
)

YAML = BlockLanguage(
    "YAML",
    files=("*.yaml", "*.yml"),
    parse=Grammar(
        "tree_sitter_yaml",
        """
        (block_mapping_pair key: (_) @name value: (_)? @value) @definition
        (flow_pair key: (_) @name value: (_)? @value) @definition
        (block_sequence_item) @item
        (flow_sequence (flow_node (flow_mapping)) @item)
        (document) @document
        (comment) @comment
        """,
    ),
    openers=(
        rb" *- +(?P<name>(?:%b): +\S.*)" % "|".join(NAMING_KEYS).encode(),
        rb" *(?P<name>- +[\w.-]+):(?P<label> .*|$)",
        rb" *(?P<name>[\w\"'][^:]*):(?: |$)",
    ),
    comment=_HASH_COMMENT,
    validate=validate_yaml,
)

TOML = BlockLanguage(
    "TOML",
    files=("*.toml", "Cargo.lock", "uv.lock"),
    parse=Grammar(
        "tree_sitter_toml",
        """
        (table [(bare_key) (dotted_key) (quoted_key)] @name) @definition
        (table_array_element [(bare_key) (dotted_key) (quoted_key)] @name) @item
        (pair . (_) @name "=" . (_) @value) @definition
        (array (inline_table) @item)
        (comment) @comment
        """,
    ),
    openers=(rb"\s*\[\[?(?P<name>[^\[\],]+)\]\]?$",),
    comment=_HASH_COMMENT,
    is_flat=True,
    validate=validate_toml,
)

JSON = BlockLanguage(
    "JSON",
    files=("*.json", "*.jsonc"),
    parse=Grammar(
        "tree_sitter_json",
        """
        (pair key: (_) @name value: (_) @value) @definition
        (array (object) @item)
        (comment) @comment
        """,
    ),
    openers=(rb'\s*"(?P<name>[^"]*)"\s*:',),
    comment=_SLASH_COMMENT,
    validate=validate_json,
    may_have_comments=True,
)

CMAKE = BlockLanguage(
    "CMake",
    files=("CMakeLists.txt", "*.cmake"),
    parse=parse_cmake,
    openers=(
        rb"(?i)\s*(?:function|macro) *\( *(?P<name>[^\s()]+)",
        rb"(?i)\s*(?:else)?(?P<name>if|foreach|while|else) *\((?P<label>.*?)\)?$",
        rb"(?i)\s*(?!end)(?P<name>(?:list|string|file) *\(\w+ +[^\s()]+|\w+ *\([^\s()]*)[^()]*$",
    ),
    comment=rb"#\[(?P<fence>=*)\[(?s:.*?)(?:\](?P=fence)\]|\Z)|" + _HASH_COMMENT,
)

DOCKERFILE = BlockLanguage(
    "Dockerfile",
    files=("Dockerfile", "Dockerfile[._-]*", "*.[Dd]ockerfile", "Containerfile", "Containerfile[._-]*"),
    parse=Grammar(
        "tree_sitter_containerfile",
        r"""
        (from_instruction as: (_) @name) @section
        (from_instruction (image_spec) @label !as) @section
        ((comment) @comment (#not-match? @comment "^# *(syntax|escape|check) *="))
        """,
    ),
    openers=(rb"(?i)FROM +(?:--\S+ +)*\S+ +AS +(?P<name>\S+)$", rb"(?P<name>FROM) +(?P<label>.*)"),
    comment=rb"(?m:^)[ \t]*#(?! *(?:syntax|escape|check) *=).*",
    is_flat=True,
    validate=validate_dockerfile,
)

BLOCK_LANGUAGES = (RUST, YAML, TOML, JSON, CMAKE, DOCKERFILE)


def block_language_of(path: str) -> BlockLanguage | None:
    """The language of a file that is merged within its blocks, and None for any other file."""
    name = posixpath.basename(path)
    if language_of(name):
        return None
    return next((one for one in BLOCK_LANGUAGES if any(fnmatchcase(name, pattern) for pattern in one.files)), None)
