format: 1
name: track-buffer-zeroing
version: 1
title: Clear the track rows that a narrower prefill batch leaves behind
description: |
  The full prefill graph reads a fixed number of request rows. After a wide batch, a narrower one leaves the track
  mask set and the checkpoint slot live in the rows that it does not use. The captured scatter then overwrites a
  finished checkpoint, and whoever restores that prefix gets wrong convolution outputs. The fix clears both buffers
  with the rest of the unused rows.
engine: sglang
origin:
  repository: sgl-project/sglang
  pull_request: 34184
  commit: 25b70150646579f1137d6b00ddc3967493d13354
  author: Ke Bao
  date: 2026-08-10

not_affected:
  - reason: its prefill runner captures no request slots (they came with sglang#27988)
    when:
      - files: [sglang/srt/model_executor/runner/prefill_cuda_graph_runner.py]
        text: PrefillCudaGraphRunner
      - files: [sglang/srt/model_executor/runner/*.py]
        text: _capture_req_slots
        absent: true
      - files: [sglang/srt/model_executor/*.py, sglang/srt/server_args.py]
        text: full_prefill_max_req
        absent: true
  - reason: it has the older graph runners, which capture no full prefill graph
    when:
      - files: [sglang/srt/model_executor/cuda_graph_runner.py]
        text: CudaGraphRunner
      - files: [sglang/srt/model_executor/*.py, sglang/srt/model_executor/runner/*.py]
        text: _capture_req_slots
        absent: true
      - files: [sglang/srt/model_executor/*.py, sglang/srt/server_args.py]
        text: full_prefill_max_req
        absent: true

edits:
  - name: clear the unused track rows
    alternatives:
      - files: [sglang/srt/model_executor/runner/prefill_cuda_graph_runner.py]
        in: PrefillCudaGraphRunner.load_batch
        match: $static["orig_seq_lens"][$live:$slots].zero_()
        after: |
          # A track row left by a wider batch would make the captured scatter
          # overwrite that request's checkpoint. Tracking may be off.
          tracked = self.buffer_registry
          if tracked.has_slot("mamba_track_mask"):
              tracked.get_slot("mamba_track_mask").buffer[$live:$slots].zero_()
              tracked.get_slot("mamba_track_indices").buffer[$live:$slots].zero_()
        present:
          - |
            $static["orig_seq_lens"][$live:$slots].zero_()
            tracked = self.buffer_registry
            if tracked.has_slot("mamba_track_mask"):
                tracked.get_slot("mamba_track_mask").buffer[$live:$slots].zero_()
                tracked.get_slot("mamba_track_indices").buffer[$live:$slots].zero_()
      # The shape that upstream has from 0.5.18.
      - files: [sglang/srt/model_executor/runner/prefill_cuda_graph_runner.py]
        in: PrefillCudaGraphRunner.load_batch
        present:
          - |
            $static["orig_seq_lens"][$live:$slots].zero_()
            $$$
            for $name in ("mamba_track_mask", "mamba_track_indices"):
                if $registry.has_slot($name):
                    $registry.get_slot($name).buffer[$live:$slots].zero_()

regression:
  tests: [test_track_buffer_zeroing.py]
  not_tested:
    - the radix cache, whose prefix restore is a copy between slots here
    - the native scatter for bfloat16 on CUDA; float32 takes the Triton one
