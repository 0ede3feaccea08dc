"""The fields from which a dataclass, a `NamedTuple` or a `msgspec.Struct` makes its constructor."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator

from msgspec import Struct

from backport.check.python import libraries
from backport.check.python.scopes import Assigned, Class, last_name, statements
from backport.check.python.values import External, Inference

_SPECIAL_ANNOTATION = re.compile(r"""['"]?(?:\w+\.)*(ClassVar|KW_ONLY)\b""")


class Field(Struct, frozen=True):
    """`is_certain` is false where an option is computed, or where the field stands under an `if`."""

    name: str
    is_required: bool = False
    is_keyword_only: bool = False
    is_parameter: bool = True
    is_certain: bool = True


def declares_fields(owner: Class, inference: Inference) -> bool:
    """Whether the class's own annotations are fields. An unknown decorator may well wrap `dataclass`."""
    lineage = inference.lineage(owner)
    is_named_tuple = "typing.NamedTuple" in lineage.foreign and len(lineage.classes) == 1
    may_wrap_dataclass = not libraries.TRANSPARENT_DECORATORS.issuperset(owner.decorators) and _annotations(owner)
    is_dataclass = "dataclass" in owner.decorators or bool(may_wrap_dataclass)
    return is_dataclass or is_named_tuple or "msgspec.Struct" in lineage.foreign


def makes_constructor(owner: Class, inference: Inference) -> bool:
    """With `init=False` a dataclass inherits its constructor, and only hands its fields on to subclasses."""
    return declares_fields(owner, inference) and _flag(_class_options(owner), "init", default=True) is not False


def parameters_of(owner: Class, inference: Inference) -> list[Field]:
    """The fields that the constructor takes, inherited ones first."""
    return [field for field in _all_fields(owner, inference).values() if field.is_parameter]


def required_after_optional(owner: Class, inference: Inference) -> tuple[Field, Field] | None:
    """A positional field without a default, and one with a default before it. Python refuses such a class."""
    fields = parameters_of(owner, inference) if makes_constructor(owner, inference) else []
    positional = [field for field in fields if not field.is_keyword_only]
    pairs = itertools.pairwise(positional)
    return next(((later, first) for first, later in pairs if later.is_required and not first.is_required), None)


def _all_fields(owner: Class, inference: Inference) -> dict[str, Field]:
    """A field that is declared again keeps its first place."""
    fields: dict[str, Field] = {}
    for one in reversed(inference.lineage(owner).classes):
        if declares_fields(one, inference):
            fields |= {field.name: field for field in _own_fields(one, inference)}
    return fields


def _own_fields(owner: Class, inference: Inference) -> Iterator[Field]:
    options = _class_options(owner)
    keyword_only = _flag(options, "kw_only", default=False)
    for name, node in _annotations(owner):
        special = _SPECIAL_ANNOTATION.match(ast.unparse(node.annotation))
        if special and special[1] == "KW_ONLY":
            keyword_only = True
        elif special:
            yield Field(name, is_parameter=False)
        else:
            call = _field_call(node.value, owner, inference)
            own_options = call.keywords if call else []
            is_keyword_only = _flag(own_options, "kw_only", default=keyword_only)
            is_parameter = _flag(own_options, "init", default=True)
            flags = (is_keyword_only, is_parameter, _flag(options, "init", default=True))
            yield Field(
                name,
                is_required=not (_gives_default(call) if call else _has_class_attribute(name, owner, inference)),
                is_keyword_only=bool(is_keyword_only),
                is_parameter=is_parameter is not False,
                is_certain=None not in flags and node in owner.body,
            )


def _annotations(owner: Class) -> list[tuple[str, ast.AnnAssign]]:
    annotated = (node for node in statements(owner.body) if isinstance(node, ast.AnnAssign))
    return [(node.target.id, node) for node in annotated if isinstance(node.target, ast.Name)]


def _class_options(owner: Class) -> list[ast.keyword]:
    """A dataclass has its options in its decorator, and a struct among its bases."""
    calls = (decorator for decorator in owner.node.decorator_list if isinstance(decorator, ast.Call))
    return [*owner.node.keywords, *(keyword for call in calls for keyword in call.keywords)]


def _flag(options: list[ast.keyword], name: str, *, default: bool | None) -> bool | None:
    """None if the option is computed, or may be among `**options`."""
    for option in options:
        if option.arg == name:
            return bool(option.value.value) if isinstance(option.value, ast.Constant) else None
    return None if any(option.arg is None for option in options) else default


def _field_call(value: ast.expr | None, owner: Class, inference: Inference) -> ast.Call | None:
    """The value, if it is `field(...)` or pydantic's `Field(...)`, under whatever name that was imported."""
    if not isinstance(value, ast.Call):
        return None
    callee = inference.value(value.func, owner)
    name = callee.name.rpartition(".")[2] if isinstance(callee, External) else last_name(value)
    return value if name in ("field", "Field") else None


def _gives_default(call: ast.Call) -> bool:
    has_value = any(not (isinstance(value, ast.Constant) and value.value is ...) for value in call.args)
    return has_value or any(option.arg in (None, "default", "default_factory", "factory") for option in call.keywords)


def _has_class_attribute(name: str, owner: Class, inference: Inference) -> bool:
    """A field's default is the class attribute of its name, also an inherited one. A `default_factory` leaves none."""
    for one in inference.lineage(owner).classes:
        for binding in one.bindings.get(name, ()):
            if not isinstance(binding, Assigned) or binding.annotation is None:
                return True
            call = _field_call(binding.value, one, inference)
            if binding.value and not call:
                return True
            if call and _gives_default(call) and all(option.arg != "default_factory" for option in call.keywords):
                return True
    return False
