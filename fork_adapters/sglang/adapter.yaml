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

environment:
  add:
    - torch
    - torchvision
    - pytest-asyncio
    - parameterized
    - expecttest
    - tabulate
    # For multimodal_gen.
    - accelerate
    - addict
    - av
    - cloudpickle
    - diffusers
    - imageio
    - imageio-ffmpeg
    - msgpack
    - opencv-python-headless
    - remote-pdb
    - trimesh
    - websockets
  leave_out: [build, modelscope, outlines, py-spy, smg-grpc-*]
  distributions: {sglang: ""}
  operators: [sgl_kernel]
  stand_ins:
    - cache_dit
    - cuda
    - cutlass
    - deep_ep
    - deep_gemm
    - flashinfer
    - modelscope
    - outlines*
    - ray
    - sgl_kernel
    - smg_grpc_*
    - tilelang
    - timm
    - torchao
    - torchaudio
    - torchcodec
  cpu:
    requirements: [python/pyproject_cpu.toml, python/pyproject.toml]
    # A wheel lists what the CUDA build needs. torchaudio and torchcodec from PyPI do not load beside a CPU torch.
    leave_out:
      - apache-tvm-ffi
      - cuda-*
      - flash-attn*
      - flashinfer-*
      - helion
      - humming-kernels
      - intel-openmp
      - kernels
      - nvidia-*
      - nvshmem*
      - quack-kernels
      - sgl-deep-*
      - sgl-fa3
      - sgl-flash-*
      - sgl-kernel
      - sglang-kernel
      - tilelang
      - timm
      - tokenspeed-*
      - torch-memory-saver
      - torchao
      - torchaudio
      - torchcodec
    variables: {SGLANG_USE_CPU_ENGINE: "1"}
  cuda:
    requirements: [python/pyproject.toml]
