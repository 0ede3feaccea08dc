"""One `replace` for every value class, whose keywords mypy checks.

Frozen values are msgspec structs, since Python takes half a millisecond to define each dataclass, at every start.
Dataclasses remain for what changes in place, and where a field must stay out of `repr` or `==`.
"""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

__all__ = ["replace"]

if TYPE_CHECKING:
    from dataclasses import replace  # noqa: TID251
else:

    def replace(value: Any, /, **changes: Any) -> Any:
        copy_with = structs.replace if isinstance(value, Struct) else dataclasses.replace  # noqa: TID251
        return copy_with(value, **changes)
