format: 1
name: sglang
description: SGLang and its forks, as a repository or as an installed wheel.
packages: [sglang]
roots: [python, .]

recognise:
  - reason: the sglang package has the runtime's ForwardBatch
    when:
      - files: [sglang/srt/model_executor/forward_batch_info.py]
        text: ForwardBatch

conventions:
  # The state index that the recurrent kernels skip.
  state-padding:
    - value: "-1"
