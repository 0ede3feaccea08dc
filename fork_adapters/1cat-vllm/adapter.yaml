format: 1
name: 1cat-vllm
extends: vllm
description: 1CatAI/1Cat-vLLM, the fork for V100 GPUs, and descendants such as ReVolta.

recognise:
  - reason: it has 1Cat's V100 attention backend and SM70 AWQ layers
    when:
      - files: [vllm/v1/attention/backends/flash_attn_v100.py]
      - files: [vllm/model_executor/layers/quantization/awq_sm70_moe.py]

conventions:
  state-padding:
    # In v1.0.0 and v1.1.0 the builder pads with 0 while the kernels take slot 0 for a live one.
    - value: mixed
      when:
        - files: [vllm/v1/attention/backends/gdn_attn.py]
          text: NULL_BLOCK_ID
        - files: [vllm/v1/attention/backends/gdn_attn.py]
          matches: non_spec_state_indices_tensor[num_decodes:].fill_(NULL_BLOCK_ID)
    - value: "-1"
