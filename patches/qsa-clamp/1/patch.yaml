format: 1
name: qsa-clamp
version: 1
title: Keep the QSA metadata builders within the batch's real tokens
description: >-
  A batch that is padded for a CUDA graph has query offsets that run past its real tokens. Both QSA metadata builders
  take the last offset for the number of tokens to map. The Torch builder then raises a shape error. The Triton kernel
  gives the right values, and reads past the end of the slot mapping. The fix limits the count to the real tokens.
engine: vllm
origin:
  repository: vllm-project/vllm
  pull_request: 58040
  commit: 645c156e3163a0a55a3057bd9844fe9a765e0dc0
  author: shaopeng-666 <217884671+shaopeng-666@users.noreply.github.com>
  url: https://github.com/vllm-project/vllm/pull/58040

not_affected:
  - reason: its model registry has no Qwen4Exp, the model that uses QSA, and the tree has no QSA module
    when:
      - files: [vllm/model_executor/models/registry.py]
        text: LlamaForCausalLM
      - files: [vllm/model_executor/models/registry.py]
        text: Qwen4ExpForCausalLM
        absent: true
      - files: ["vllm/**/*qsa*.py", "vllm/**/qwen4_exp/**"]
        absent: true

# The builders are in qsa_cache.py up to vLLM 0.33.0, and in qsa_indexer.py from 0.34.0.
edits:
  - name: clamp in the Torch builder
    alternatives:
      - files: ["vllm/**/*qsa*.py"]
        in: _build_qsa_metadata_torch
        match: |
          num_tokens = $metadata.num_actual_tokens
          num_mapped_tokens = int($metadata.query_start_loc_cpu[-1])
        replace: |
          num_tokens = $metadata.num_actual_tokens
          # Requests that pad a CUDA graph end past the batch's real tokens.
          num_mapped_tokens = min(
              int($metadata.query_start_loc_cpu[-1]), num_tokens
          )
        present: ["num_mapped_tokens = min(int($_.query_start_loc_cpu[-1]), num_tokens)"]
      # Where the count of real tokens is not taken on the line above.
      - files: ["vllm/**/*qsa*.py"]
        in: _build_qsa_metadata_torch
        match: num_mapped_tokens = int($metadata.query_start_loc_cpu[-1])
        replace: |
          # Requests that pad a CUDA graph end past the batch's real tokens.
          num_mapped_tokens = min(
              int($metadata.query_start_loc_cpu[-1]),
              $metadata.num_actual_tokens,
          )
        present: ["num_mapped_tokens = min(int($m.query_start_loc_cpu[-1]), $m.num_actual_tokens)"]
      # The same clamp in other words.
      - files: ["vllm/**/*qsa*.py"]
        in: _build_qsa_metadata_torch
        present: ["num_mapped_tokens = min(num_tokens, int($_.query_start_loc_cpu[-1]))"]
      - files: ["vllm/**/*qsa*.py"]
        in: _build_qsa_metadata_torch
        present:
          - |
            $end = int($_.query_start_loc_cpu[-1])
            num_mapped_tokens = min($end, num_tokens)

  - name: clamp in the Triton launcher
    when:
      - files: ["vllm/**/*qsa*.py"]
        in: _build_qsa_metadata_kernel
        matches: tl.load(query_start_loc_ptr + num_reqs)
        absent: true
    alternatives:
      - files: ["vllm/**/*qsa*.py"]
        in: build_qsa_metadata_triton
        match: |
          num_tokens = $metadata.num_actual_tokens
          num_mapped_tokens = int($metadata.query_start_loc_cpu[-1])
        replace: |
          num_tokens = $metadata.num_actual_tokens
          # Requests that pad a CUDA graph end past the batch's real tokens.
          num_mapped_tokens = min(
              int($metadata.query_start_loc_cpu[-1]), num_tokens
          )
        present: ["num_mapped_tokens = min(int($_.query_start_loc_cpu[-1]), num_tokens)"]
      # Where the count of real tokens is not taken on the line above.
      - files: ["vllm/**/*qsa*.py"]
        in: build_qsa_metadata_triton
        match: num_mapped_tokens = int($metadata.query_start_loc_cpu[-1])
        replace: |
          # Requests that pad a CUDA graph end past the batch's real tokens.
          num_mapped_tokens = min(
              int($metadata.query_start_loc_cpu[-1]),
              $metadata.num_actual_tokens,
          )
        present: ["num_mapped_tokens = min(int($m.query_start_loc_cpu[-1]), $m.num_actual_tokens)"]
      # The same clamp in other words.
      - files: ["vllm/**/*qsa*.py"]
        in: build_qsa_metadata_triton
        present: ["num_mapped_tokens = min(num_tokens, int($_.query_start_loc_cpu[-1]))"]
      - files: ["vllm/**/*qsa*.py"]
        in: build_qsa_metadata_triton
        present:
          - |
            $end = int($_.query_start_loc_cpu[-1])
            num_mapped_tokens = min($end, num_tokens)

  # From vLLM 0.35.0 the kernel loads the count itself.
  - name: clamp in the Triton kernel
    when:
      - files: ["vllm/**/*qsa*.py"]
        in: _build_qsa_metadata_kernel
        matches: tl.load(query_start_loc_ptr + num_reqs)
    alternatives:
      - files: ["vllm/**/*qsa*.py"]
        in: _build_qsa_metadata_kernel
        match: num_mapped_tokens = tl.load(query_start_loc_ptr + num_reqs)
        after: |
          # Requests that pad a CUDA graph end past the batch's real tokens.
          num_mapped_tokens = tl.minimum(num_mapped_tokens, num_tokens)
        present:
          - |
            $end = tl.load(query_start_loc_ptr + num_reqs)
            num_mapped_tokens = tl.minimum($end, num_tokens)
      - files: ["vllm/**/*qsa*.py"]
        in: _build_qsa_metadata_kernel
        present: ["num_mapped_tokens = tl.minimum(tl.load(query_start_loc_ptr + num_reqs), num_tokens)"]
      - files: ["vllm/**/*qsa*.py"]
        in: _build_qsa_metadata_kernel
        present: ["num_mapped_tokens = tl.minimum(num_tokens, tl.load(query_start_loc_ptr + num_reqs))"]

regression:
  tests: [test_qsa_clamp.py]
  not_tested:
    - a running engine; the builders are called on batches made by the test
