format: 1
name: singleton-prefill
version: 2
title: Treat a request's first token as a prefill
description: |
  A request's first token, scheduled alone, is taken for a decode. The decode kernels always load the request's state
  slot, so the token continues the convolution history and recurrent state of the slot's previous owner.

  This is upstream's rule, which holds with or without speculation: a row is a prefill when its prompt is unfinished
  and it has no context yet. Later one-token chunks stay on the decode path, and padded rows leave the prefill counts.
  Where slot 0 is live, padded rows are dropped altogether, since no index is safe for them on the prefill path.
engine: vllm
origin:
  repository: vllm-project/vllm
  pull_request: 51565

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
  - name: count a first token as a prefill
    alternatives:
      - files: [vllm/v1/attention/backends/gdn_attn.py]
        in: GDNAttentionMetadataBuilder.build
        match: |
          num_decodes, num_prefills, num_decode_tokens, num_prefill_tokens = (
              split_decodes_and_prefills(m, decode_threshold=1)
          )
        replace: |
          # A decode always loads the row's state slot, which holds its previous
          # owner's state until the first token has run. So that token is a prefill.
          opens_request = query_start_loc_cpu.diff() == 1
          if m.is_prefilling is None:
              opens_request.fill_(False)
          else:
              opens_request &= m.is_prefilling
          if opens_request.any():
              # Only a one-token prompt chunk pays for this copy to the host.
              opens_request &= m.seq_lens.cpu() == 1
          num_decodes, num_prefills, num_decode_tokens, num_prefill_tokens = (
              split_decodes_and_prefills(
                  m.replace(is_prefilling=opens_request),
                  decode_threshold=1,
                  treat_short_extends_as_decodes=False,
              )
          )
        present:
          - |
            opens_request = query_start_loc_cpu.diff() == 1
            if m.is_prefilling is None:
                opens_request.fill_(False)
            else:
                opens_request &= m.is_prefilling
            if opens_request.any():
                opens_request &= m.seq_lens.cpu() == 1
            num_decodes, num_prefills, num_decode_tokens, num_prefill_tokens = (
                split_decodes_and_prefills(
                    m.replace(is_prefilling=opens_request),
                    decode_threshold=1,
                    treat_short_extends_as_decodes=False,
                )
            )
      # Over version 1.
      - files: [vllm/v1/attention/backends/gdn_attn.py]
        in: GDNAttentionMetadataBuilder.build
        match: |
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
        replace: |
          # A decode always loads the row's state slot, which holds its previous
          # owner's state until the first token has run. So that token is a prefill.
          opens_request = query_start_loc_cpu.diff() == 1
          if m.is_prefilling is None:
              opens_request.fill_(False)
          else:
              opens_request &= m.is_prefilling
          if opens_request.any():
              # Only a one-token prompt chunk pays for this copy to the host.
              opens_request &= m.seq_lens.cpu() == 1
          num_decodes, num_prefills, num_decode_tokens, num_prefill_tokens = (
              split_decodes_and_prefills(
                  m.replace(is_prefilling=opens_request),
                  decode_threshold=1,
                  treat_short_extends_as_decodes=False,
              )
          )
        present:
          - |
            opens_request = query_start_loc_cpu.diff() == 1
            if m.is_prefilling is None:
                opens_request.fill_(False)
            else:
                opens_request &= m.is_prefilling
            if opens_request.any():
                opens_request &= m.seq_lens.cpu() == 1
            num_decodes, num_prefills, num_decode_tokens, num_prefill_tokens = (
                split_decodes_and_prefills(
                    m.replace(is_prefilling=opens_request),
                    decode_threshold=1,
                    treat_short_extends_as_decodes=False,
                )
            )
      # Over version 1 as 1Cat wrote it.
      - files: [vllm/v1/attention/backends/gdn_attn.py]
        in: GDNAttentionMetadataBuilder.build
        match: |
          num_decodes, num_prefills, num_decode_tokens, num_prefill_tokens = split_decodes_and_prefills(
              m,
              decode_threshold=1,
              treat_short_extends_as_decodes=not (self.use_spec_decode and m.is_prefilling is not None),
          )
        replace: |
          # A decode always loads the row's state slot, which holds its previous
          # owner's state until the first token has run. So that token is a prefill.
          opens_request = query_start_loc_cpu.diff() == 1
          if m.is_prefilling is None:
              opens_request.fill_(False)
          else:
              opens_request &= m.is_prefilling
          if opens_request.any():
              # Only a one-token prompt chunk pays for this copy to the host.
              opens_request &= m.seq_lens.cpu() == 1
          num_decodes, num_prefills, num_decode_tokens, num_prefill_tokens = (
              split_decodes_and_prefills(
                  m.replace(is_prefilling=opens_request),
                  decode_threshold=1,
                  treat_short_extends_as_decodes=False,
              )
          )
        present:
          - |
            opens_request = query_start_loc_cpu.diff() == 1
            if m.is_prefilling is None:
                opens_request.fill_(False)
            else:
                opens_request &= m.is_prefilling
            if opens_request.any():
                opens_request &= m.seq_lens.cpu() == 1
            num_decodes, num_prefills, num_decode_tokens, num_prefill_tokens = (
                split_decodes_and_prefills(
                    m.replace(is_prefilling=opens_request),
                    decode_threshold=1,
                    treat_short_extends_as_decodes=False,
                )
            )
      # The shape that upstream has from 0.31.0.
      - files: [vllm/v1/attention/backends/gdn_attn.py]
        in: GDNAttentionMetadataBuilder.build
        present:
          - |
            $lens = query_start_loc_cpu.diff()
            $fresh = ($lens > 0) & (m.seq_lens_cpu_upper_bound <= $lens)
            if m.is_prefilling is not None:
                $fresh &= m.is_prefilling
            else:
                $fresh = torch.zeros_like($fresh)
            num_decodes, num_prefills, num_decode_tokens, num_prefill_tokens = split_decodes_and_prefills(
                m.replace(is_prefilling=$fresh), decode_threshold=1, treat_short_extends_as_decodes=False
            )

  - name: leave padded rows out of the prefill counts
    conventions: {state-padding: "0"}
    alternatives:
      - files: [vllm/v1/attention/backends/gdn_attn.py]
        in: GDNAttentionMetadataBuilder.build
        match: non_spec_query_start_loc_cpu = query_start_loc_cpu
        after: |
          if num_prefills > 0:
              # Empty rows at the end only pad the batch.
              num_live_rows = int(query_start_loc_cpu.diff().nonzero()[-1]) + 1
              num_prefills = num_live_rows - num_decodes
              num_prefill_tokens = int(query_start_loc_cpu[-1]) - num_decode_tokens
        present:
          - |
            non_spec_query_start_loc_cpu = query_start_loc_cpu
            if num_prefills > 0:
                num_live_rows = int(query_start_loc_cpu.diff().nonzero()[-1]) + 1
                num_prefills = num_live_rows - num_decodes
                num_prefill_tokens = int(query_start_loc_cpu[-1]) - num_decode_tokens
      # The shape that upstream has from 0.31.0.
      - files: [vllm/v1/attention/backends/gdn_attn.py]
        in: GDNAttentionMetadataBuilder.build
        present:
          - |
            if num_prefills:
                num_prefills -= int(($_[num_decodes:] == 0).sum())
                num_prefill_tokens = int(query_start_loc_cpu[num_decodes + num_prefills]) - num_decode_tokens

  - name: drop padded rows from a batch with a prefill
    conventions: {state-padding: "-1"}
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
