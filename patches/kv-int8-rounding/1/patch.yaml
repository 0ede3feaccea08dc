format: 1
name: kv-int8-rounding
version: 1
title: Round keys and values in the INT8 per-token-head KV store
description: |
  The store scales each head to [-127, 127] and writes the floats through an int8 pointer, which truncates them. That
  doubles the worst error and pulls every key and value towards zero. The fix rounds half away from zero first. FP8
  caches go through the same kernel and are left as they are.
engine: vllm
origin:
  repository: vllm-project/vllm
  pull_request: 45361
  commit: 9c450b1027
  author: Zedong-Liu

not_affected:
  - reason: it offers no INT8 per-token-head cache, and has no kernel that writes one
    when:
      - files: [vllm/config/cache.py, vllm/config/__init__.py, vllm/config.py]
        text: fp8_e5m2
      - files: [vllm/config/cache.py, vllm/config/__init__.py, vllm/config.py]
        text: int8_per_token_head
        absent: true
      - files: [vllm/v1/attention/ops/*.py, vllm/attention/ops/*.py]
        text: _reshape_cache_per_token_head
        absent: true

edits:
  - name: round the keys
    alternatives:
      - files: [vllm/v1/attention/ops/triton_reshape_and_cache_flash.py]
        in: _reshape_cache_per_token_head
        match: k_q = tl.clamp(k_h * $factor, QUANT_MIN, QUANT_MAX)
        replace: |
          k_q = k_h * $factor
          if key_cache_ptr.dtype.element_ty == tl.int8:
              # The store truncates, so move half a step away from zero.
              k_q += tl.where(k_q < 0, -0.5, 0.5)
          k_q = tl.clamp(k_q, QUANT_MIN, QUANT_MAX)
        present:
          - |
            if key_cache_ptr.dtype.element_ty == tl.int8:
                k_q += tl.where(k_q < 0, -0.5, 0.5)
            k_q = tl.clamp(k_q, QUANT_MIN, QUANT_MAX)
            tl.store($_, k_q, $$$)
      # Scaled and clamped in two steps.
      - files: [vllm/v1/attention/ops/triton_reshape_and_cache_flash.py]
        in: _reshape_cache_per_token_head
        match: |
          k_q = k_h * $factor
          k_q = tl.clamp(k_q, QUANT_MIN, QUANT_MAX)
        replace: |
          k_q = k_h * $factor
          if key_cache_ptr.dtype.element_ty == tl.int8:
              # The store truncates, so move half a step away from zero.
              k_q += tl.where(k_q < 0, -0.5, 0.5)
          k_q = tl.clamp(k_q, QUANT_MIN, QUANT_MAX)
        present:
          - |
            if key_cache_ptr.dtype.element_ty == tl.int8:
                k_q += tl.where(k_q < 0, -0.5, 0.5)
            k_q = tl.clamp(k_q, QUANT_MIN, QUANT_MAX)
            tl.store($_, k_q, $$$)
      # The shape that upstream has from 0.24.0, where the launcher has to switch the rounding on.
      - files: [vllm/v1/attention/ops/triton_reshape_and_cache_flash.py]
        in: _reshape_cache_per_token_head
        when:
          - files: [vllm/v1/attention/ops/triton_reshape_and_cache_flash.py]
            in: triton_reshape_and_cache_flash_per_token_head_quant
            matches: _reshape_cache_per_token_head[$_]($$$, IS_INT_QUANT=cache_dtype == torch.int8)
        present:
          - |
            if IS_INT_QUANT:
                $q = tl.where($q >= 0, $q + 0.5, $q - 0.5)
            k_q = tl.clamp($q, QUANT_MIN, QUANT_MAX)
            tl.store($_, k_q, $$$)

  - name: round the values
    alternatives:
      - files: [vllm/v1/attention/ops/triton_reshape_and_cache_flash.py]
        in: _reshape_cache_per_token_head
        match: v_q = tl.clamp(v_h * $factor, QUANT_MIN, QUANT_MAX)
        replace: |
          v_q = v_h * $factor
          if value_cache_ptr.dtype.element_ty == tl.int8:
              # The store truncates, so move half a step away from zero.
              v_q += tl.where(v_q < 0, -0.5, 0.5)
          v_q = tl.clamp(v_q, QUANT_MIN, QUANT_MAX)
        present:
          - |
            if value_cache_ptr.dtype.element_ty == tl.int8:
                v_q += tl.where(v_q < 0, -0.5, 0.5)
            v_q = tl.clamp(v_q, QUANT_MIN, QUANT_MAX)
            tl.store($_, v_q, $$$)
      # Scaled and clamped in two steps.
      - files: [vllm/v1/attention/ops/triton_reshape_and_cache_flash.py]
        in: _reshape_cache_per_token_head
        match: |
          v_q = v_h * $factor
          v_q = tl.clamp(v_q, QUANT_MIN, QUANT_MAX)
        replace: |
          v_q = v_h * $factor
          if value_cache_ptr.dtype.element_ty == tl.int8:
              # The store truncates, so move half a step away from zero.
              v_q += tl.where(v_q < 0, -0.5, 0.5)
          v_q = tl.clamp(v_q, QUANT_MIN, QUANT_MAX)
        present:
          - |
            if value_cache_ptr.dtype.element_ty == tl.int8:
                v_q += tl.where(v_q < 0, -0.5, 0.5)
            v_q = tl.clamp(v_q, QUANT_MIN, QUANT_MAX)
            tl.store($_, v_q, $$$)
      # The shape that upstream has from 0.24.0, where the launcher has to switch the rounding on.
      - files: [vllm/v1/attention/ops/triton_reshape_and_cache_flash.py]
        in: _reshape_cache_per_token_head
        when:
          - files: [vllm/v1/attention/ops/triton_reshape_and_cache_flash.py]
            in: triton_reshape_and_cache_flash_per_token_head_quant
            matches: _reshape_cache_per_token_head[$_]($$$, IS_INT_QUANT=cache_dtype == torch.int8)
        present:
          - |
            if IS_INT_QUANT:
                $q = tl.where($q >= 0, $q + 0.5, $q - 0.5)
            v_q = tl.clamp($q, QUANT_MIN, QUANT_MAX)
            tl.store($_, v_q, $$$)

regression:
  tests: [test_kv_int8_rounding.py]
  not_tested:
    - attention over the stored cache, which the fix does not touch
