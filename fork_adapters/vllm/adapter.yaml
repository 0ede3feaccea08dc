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

rules:
  paths:
    - upstream: vllm/models/qwen4_exp/common/qsa_indexer.py
      fork: vllm/models/qwen4_exp/common/qsa_cache.py
      when:
        - files: [vllm/models/qwen4_exp/common/qsa_cache.py]
          text: build_qsa_metadata_triton
    - upstream: vllm/third_party/flash_linear_attention/ops
      fork: vllm/model_executor/layers/fla/ops
      when:
        - files: [vllm/model_executor/layers/fla/ops/fused_recurrent.py]
  # Only the GDN path: forks that pad it with -1 follow upstream in Mamba's own builder and kernels.
  padding:
    - conventions: {state-padding: "-1"}
      files:
        - vllm/v1/attention/backends/gdn_attn.py
        - vllm/model_executor/layers/mamba/ops/causal_conv1d.py
        - vllm/model_executor/layers/fla/ops
        - vllm/third_party/flash_linear_attention/ops
      upstream: {value: 0, constant: NULL_BLOCK_ID, keyword: null_block_id}
      fork: {value: -1, constant: PAD_SLOT_ID, keyword: pad_slot_id}
      indices: ["*state_idx", "*state_indices*"]
  outputs:
    - conventions: {qsa-outputs: "3"}
      files: [vllm/models/qwen4_exp/common]
      functions: [build_qsa_metadata, build_qsa_metadata_triton, _build_qsa_metadata_torch]
      outputs: {upstream: 4, missing: 3}
      arguments: {upstream: 5, missing: 4}
      names: [visible_blocks, visible_blocks_buffer, visible_blocks_ptr]
      passed_to: [_build_qsa_metadata_kernel, QSAForwardMetadata]

environment:
  add: [torch, torchvision, numba, pytest-asyncio, tblib]
  leave_out: [ray]
  distributions: {vllm: ""}
  operators: [_C*, _moe_C*, _rocm_C, _vllm_fa*, _flashmla*]
  stand_ins: [cuda, cutlass, flashinfer, pandas, quack, ray, tilelang, torchaudio, torchcodec, xformers]
  # The fixtures of the LoRA tests call it when they end.
  no_ops: [ray.shutdown]
  cpu:
    requirements: [requirements/cpu.txt, requirements-cpu.txt, requirements/common.txt]
    # A wheel lists what the CUDA build needs. torchaudio and torchcodec from PyPI do not load beside a CPU torch.
    leave_out:
      - apache-tvm-ffi
      - fastsafetensors
      - flashinfer-*
      - humming-kernels
      - instanttensor
      - intel-extension-for-pytorch
      - intel-openmp
      - nvidia-*
      - nvtx
      - pynvvideocodec
      - quack-kernels
      - tilelang
      - tokenspeed-*
      - torchaudio
      - torchcodec
      - xformers
    # vLLM takes the CPU platform when its own version says so.
    distributions: {vllm: cpu}
    # On that platform it turns Triton off, for want of a driver that the interpreter does not need.
    triton_flags: [vllm.triton_utils.importing.HAS_TRITON]
  cuda:
    requirements: [requirements/cuda.txt, requirements-cuda.txt, requirements/common.txt]
    stand_ins: [vllm._C*, vllm._moe_C*, vllm.vllm_flash_attn, vllm.vllm_flash_attn._*]
