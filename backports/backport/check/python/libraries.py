"""What is known of the classes and decorators of libraries, which are not in a fork's tree to be read."""

from __future__ import annotations

import enum

_TORCH_MODULE = frozenset(
    """
    add_module apply bfloat16 buffers call_super_init children compile cpu cuda double dump_patches eval extra_repr
    float forward get_buffer get_extra_state get_parameter get_submodule half ipu load_state_dict modules mtia
    named_buffers named_children named_modules named_parameters parameters register_backward_hook register_buffer
    register_forward_hook register_forward_pre_hook register_full_backward_hook register_full_backward_pre_hook
    register_load_state_dict_post_hook register_load_state_dict_pre_hook register_module register_parameter
    register_state_dict_post_hook register_state_dict_pre_hook requires_grad_ set_extra_state set_submodule
    share_memory state_dict to to_empty train training type xpu zero_grad
    _apply _backward_hooks _backward_pre_hooks _buffers _call_impl _compiled_call_impl _forward_hooks
    _forward_hooks_always_called _forward_hooks_with_kwargs _forward_pre_hooks _forward_pre_hooks_with_kwargs _get_name
    _load_from_state_dict _load_state_dict_post_hooks _load_state_dict_pre_hooks _modules _named_members
    _non_persistent_buffers_set _parameters _register_load_state_dict_pre_hook _register_state_dict_hook
    _save_to_state_dict _state_dict_hooks _state_dict_pre_hooks _version _wrapped_call_impl
    """.split()  # noqa: SIM905
)
_ENUM = frozenset({*vars(enum.Enum), "name", "value", "_name_", "_value_", "_member_map_", "_member_names_"})
_ENUM |= {"_value2member_map_"}

MEMBERS: dict[str, frozenset[str]] = {
    "abc.ABC": frozenset({"register"}),
    "builtins.Exception": frozenset({*dir(Exception), "add_note"}),
    "builtins.int": frozenset(dir(int)),
    "builtins.object": frozenset(),
    "builtins.str": frozenset(dir(str)),
    "enum.Enum": _ENUM,
    "enum.IntEnum": _ENUM | frozenset(dir(int)),
    "msgspec.Struct": frozenset(),
    "torch.nn.Module": _TORCH_MODULE,
    "typing.Generic": frozenset(),
    "typing.NamedTuple": frozenset({"count", "index", "_asdict", "_field_defaults", "_fields", "_make", "_replace"}),
}
"""Base classes, with all that they give a subclass."""

PLAIN_BASES = frozenset({"abc.ABC", "builtins.object", "typing.Generic"})
"""Base classes that take no part in making an instance."""

RECORD_BASES = frozenset({"msgspec.Struct", "typing.NamedTuple"})
"""Base classes that make a constructor of the annotated fields, as `dataclass` does."""

PROPERTIES = frozenset({"property", "cached_property"})

TRANSPARENT_DECORATORS = frozenset(
    {
        "abstractmethod",
        "asynccontextmanager",
        "cache",
        "classmethod",
        "contextmanager",
        "dataclass",
        "deprecated",
        "final",
        "inference_mode",
        "jit",
        "lru_cache",
        "no_grad",
        "override",
        "staticmethod",
        "total_ordering",
    }
)
"""Decorators that leave a signature as it is written."""

LAUNCH_OPTIONS = frozenset(
    """
    debug enable_fp_fusion extern_libs kpack launch_cooperative_grid launch_pdl matrix_instr_nonkdim maxnreg num_ctas
    num_stages num_warps waves_per_eu
    """.split()  # noqa: SIM905
)
"""Keywords that a Triton launch takes for itself."""
