format: 1
name: singleton-prefill
version: 1
title: Treat a one-token prefill as a prefill when speculation is configured
description: |
  A request's first token, scheduled alone, is taken for a decode. The decode kernels always load the request's state
  slot, so the token continues the convolution history and recurrent state of the slot's previous owner.

  This is 1Cat's rule: with speculation configured, every row whose prompt is unfinished goes through the prefill
  path. With speculation off it changes nothing; version 2 covers that.
engine: vllm
origin:
  repository: 1CatAI/1Cat-vLLM
  pull_request: 563

prerequisites:
  - reason: the split must be able to count a one-token row as a prefill (vllm#37303)
    origin:
      repository: vllm-project/vllm
      pull_request: 37303
      commit: e1d85e5c2454bd8d349dbe676679380cbe0e920a
      author: Lucas Wilkinson
    when:
      - files: [vllm/v1/attention/backends/utils.py]
        in: split_decodes_and_prefills
        text: treat_short_extends_as_decodes
      - files: [vllm/v1/attention/backend.py]
        in: CommonAttentionMetadata
        text: is_prefilling

not_affected:
  - reason: it has no Gated DeltaNet backend, and its registry lists no model that would need one
    when:
      - files: [vllm/model_executor/models/registry.py]
        text: LlamaForCausalLM
      - files: [vllm/model_executor/models/registry.py]
        text: Qwen3NextForCausalLM
        absent: true
      - files: [vllm/v1/attention/backends/*.py]
        text: GDNAttentionMetadataBuilder
        absent: true

edits:
  - name: count an unfinished prompt as a prefill
    alternatives:
      - files: [vllm/v1/attention/backends/gdn_attn.py]
        in: GDNAttentionMetadataBuilder.build
        match: |
          num_decodes, num_prefills, num_decode_tokens, num_prefill_tokens = (
              split_decodes_and_prefills(m, decode_threshold=1)
          )
        replace: |
          # A decode always loads the row's state slot, which may hold another
          # request's state. With speculation on, an unfinished prompt is a prefill.
          in_prompt = query_start_loc_cpu.diff() > 0
          if self.use_spec_decode and m.is_prefilling is not None:
              in_prompt &= m.is_prefilling
          else:
              in_prompt.fill_(False)
          num_decodes, num_prefills, num_decode_tokens, num_prefill_tokens = (
              split_decodes_and_prefills(
                  m.replace(is_prefilling=in_prompt),
                  decode_threshold=1,
                  treat_short_extends_as_decodes=False,
              )
          )
        present:
          - |
            in_prompt = query_start_loc_cpu.diff() > 0
            if self.use_spec_decode and m.is_prefilling is not None:
                in_prompt &= m.is_prefilling
            else:
                in_prompt.fill_(False)
            num_decodes, num_prefills, num_decode_tokens, num_prefill_tokens = (
                split_decodes_and_prefills(
                    m.replace(is_prefilling=in_prompt),
                    decode_threshold=1,
                    treat_short_extends_as_decodes=False,
                )
            )
      # As 1Cat wrote it.
      - files: [vllm/v1/attention/backends/gdn_attn.py]
        in: GDNAttentionMetadataBuilder.build
        present:
          - |
            num_decodes, num_prefills, num_decode_tokens, num_prefill_tokens = split_decodes_and_prefills(
                m,
                decode_threshold=1,
                treat_short_extends_as_decodes=not (self.use_spec_decode and m.is_prefilling is not None),
            )

  # A tree that has 1Cat's own change has version 1, although that change keeps the padded rows.
  - name: drop padded rows from a batch with a prefill
    conventions: {state-padding: "-1"}
    when:
      - files: [vllm/v1/attention/backends/gdn_attn.py]
        in: GDNAttentionMetadataBuilder.build
        matches: split_decodes_and_prefills(m, decode_threshold=1, treat_short_extends_as_decodes=not $_)
        absent: true
    alternatives:
      - files: [vllm/v1/attention/backends/gdn_attn.py]
        in: GDNAttentionMetadataBuilder.build
        match: non_spec_query_start_loc_cpu = query_start_loc_cpu
        after: |
          if num_prefills > 0:
              # Drop the empty rows that pad the batch. The prefill path indexes the
              # states with Torch, so 0 would name a live slot and -1 the last one.
              num_kept = int(query_start_loc_cpu.diff().nonzero()[-1]) + 1
              non_spec_state_indices_tensor = non_spec_state_indices_tensor[:num_kept]
              non_spec_query_start_loc = query_start_loc[: num_kept + 1]
              non_spec_query_start_loc_cpu = query_start_loc_cpu[: num_kept + 1]
              num_prefills = num_kept - num_decodes
              num_prefill_tokens = int(query_start_loc_cpu[-1]) - num_decode_tokens
        present:
          - |
            non_spec_query_start_loc_cpu = query_start_loc_cpu
            if num_prefills > 0:
                num_kept = int(query_start_loc_cpu.diff().nonzero()[-1]) + 1
                non_spec_state_indices_tensor = non_spec_state_indices_tensor[:num_kept]
                non_spec_query_start_loc = query_start_loc[: num_kept + 1]
                non_spec_query_start_loc_cpu = query_start_loc_cpu[: num_kept + 1]
                num_prefills = num_kept - num_decodes
                num_prefill_tokens = int(query_start_loc_cpu[-1]) - num_decode_tokens

  - name: drop the initial-state flags of those rows
    conventions: {state-padding: "-1"}
    when:
      - files: [vllm/v1/attention/backends/gdn_attn.py]
        in: GDNAttentionMetadataBuilder.build
        matches: split_decodes_and_prefills(m, decode_threshold=1, treat_short_extends_as_decodes=not $_)
        absent: true
    alternatives:
      - files: [vllm/v1/attention/backends/gdn_attn.py]
        in: GDNAttentionMetadataBuilder.build
        match: nums_dict, batch_ptr, token_chunk_offset_ptr = compute_causal_conv1d_metadata($$$)
        before: |
          assert non_spec_state_indices_tensor is not None
          has_initial_state = has_initial_state[: len(non_spec_state_indices_tensor)]
        present:
          - |
            assert non_spec_state_indices_tensor is not None
            has_initial_state = has_initial_state[: len(non_spec_state_indices_tensor)]
            nums_dict, batch_ptr, token_chunk_offset_ptr = compute_causal_conv1d_metadata($$$)

regression:
  tests: [test_singleton_prefill.py]
  not_tested:
    - batches with active draft tokens, which the fix leaves alone
    - the model runner, which must not replay a full decode graph for a batch that holds a first token
