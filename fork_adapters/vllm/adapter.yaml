format: 1
name: vllm
description: vLLM, and forks that keep its interfaces.
packages: [vllm]

recognise:
  - reason: the vllm package defines SamplingParams
    when:
      - files: [vllm/sampling_params.py]
        text: SamplingParams
  - reason: the vllm package has the V1 attention interface
    when:
      - files: [vllm/v1/attention/backend.py, vllm/v1/attention/backends/utils.py]
        text: CommonAttentionMetadata

conventions:
  # The state index of a padded row. Trees define both PAD_SLOT_ID and NULL_BLOCK_ID whichever they use, so the
  # probe asks which indices the recurrent kernel skips.
  state-padding:
    - value: "0"
      when:
        - files:
            - vllm/third_party/flash_linear_attention/ops/fused_recurrent.py
            - vllm/model_executor/layers/fla/ops/fused_recurrent.py
          matches: state_idx <= 0
    - value: "-1"
  # How many tensors the QSA metadata builders return. The third of four is the count of visible blocks.
  qsa-outputs:
    - value: "4"
      when:
        - files: [vllm/models/qwen4_exp/common/qsa_cache.py, vllm/models/qwen4_exp/common/qsa_indexer.py]
          text: visible_blocks_buffer
    - value: "3"
      when:
        - files: [vllm/models/qwen4_exp/common/qsa_cache.py, vllm/models/qwen4_exp/common/qsa_indexer.py]
          text: build_qsa_metadata_triton
