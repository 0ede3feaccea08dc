"""Engine configurations made by hand: the real classes need pydantic and a model to validate against."""

from __future__ import annotations

import ast
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from backport_harness import Fork

MAX_REQUESTS = 64
DRAFT_TOKENS = 2


class Section:
    """Has the given fields. Any other has the constant default that the tree's own class gives it."""

    def __init__(self, fork: Fork, name: str, **given: object) -> None:
        vars(self).update(_literal_defaults(fork, name), **given)


def engine_config(fork: Fork, *, speculation: bool = False, full_graph: bool = False) -> Any:
    """One GPU, no prefix cache, and no compilation. `full_graph` makes builders fill their static buffers."""
    fork.substituted("the engine's configuration: made by hand, with the tree's own defaults")
    speculative = Section(
        fork,
        "vllm.config.speculative:SpeculativeConfig",
        num_speculative_tokens=DRAFT_TOKENS,
        num_speculative_state_tokens=lambda: DRAFT_TOKENS,
        max_num_new_slots_for_drafting=0,
        use_eagle_block_drop=lambda: False,
    )
    return Section(
        fork,
        "vllm.config.vllm:VllmConfig",
        model_config=SimpleNamespace(dtype=torch.float16, max_model_len=4096, hf_text_config=SimpleNamespace()),
        cache_config=Section(fork, "vllm.config.cache:CacheConfig", enable_prefix_caching=False),
        parallel_config=Section(fork, "vllm.config.parallel:ParallelConfig"),
        scheduler_config=Section(fork, "vllm.config.scheduler:SchedulerConfig", max_num_seqs=MAX_REQUESTS),
        compilation_config=SimpleNamespace(
            cudagraph_mode=SimpleNamespace(has_full_cudagraphs=lambda: full_graph),
            max_cudagraph_capture_size=MAX_REQUESTS,
            max_capture_size=MAX_REQUESTS,
        ),
        speculative_config=speculative if speculation else None,
        num_speculative_tokens=DRAFT_TOKENS if speculation else 0,
        additional_config={},
        use_v2_model_runner=False,
    )


def _literal_defaults(fork: Fork, name: str) -> dict[str, object]:
    module, _, wanted = name.partition(":")
    if not fork.has(module):
        return {}
    source = ast.parse(Path(fork.get(module).__spec__.origin).read_bytes())
    classes = (node for node in source.body if isinstance(node, ast.ClassDef) and node.name == wanted)
    fields = (node for definition in classes for node in definition.body if isinstance(node, ast.AnnAssign))
    defaults: dict[str, object] = {}
    for field in fields:
        value = field.value
        if isinstance(value, ast.Call):
            value = next((keyword.value for keyword in value.keywords if keyword.arg == "default"), None)
        if isinstance(value, ast.Constant):
            defaults[ast.unparse(field.target)] = value.value
    return defaults
