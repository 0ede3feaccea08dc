# The shipped fixes on real releases. `backport matrix` runs it, and fails if a cell changes.
format: 1
forks:
  - name: vllm-0.20.0
    release: pypi:vllm==0.20.0
    sha256: 24d28892e210200f6e1bd13f699c42a74cd2bb7364c11248e2348f677c7f6dfb
    expect:
      kv-int8-rounding: applies proven
      qsa-clamp: not-affected
      singleton-prefill: applies proven
  - name: vllm-0.21.0
    release: pypi:vllm==0.21.0
    sha256: f4a75b1391f44c67dc1ca268f5ffed9f6b7fdbc657c93db64e6892c5d1bc320b
    expect:
      kv-int8-rounding: applies proven
      qsa-clamp: not-affected
      singleton-prefill: applies proven
  - name: vllm-0.23.0
    release: pypi:vllm==0.23.0
    sha256: 872aeb7c36a1ea942216af067ce870ffdf960804e829367e1b4eb36d4831c03c
    expect:
      kv-int8-rounding: applies proven
      qsa-clamp: not-affected
      singleton-prefill: applies proven
  - name: vllm-0.24.0
    release: pypi:vllm==0.24.0
    sha256: 2d2831aeba311292250df0132dbc4d8e9f42c654536eaec48e6fe58acb1822cf
    expect:
      kv-int8-rounding: present passes
      qsa-clamp: not-affected
      singleton-prefill: applies proven
  - name: vllm-0.28.0
    release: pypi:vllm==0.28.0
    sha256: addb0ffdaafd8155d75e9b3f5ddb3da28fdee9e8a7097ede91f7db2e9e1a3889
    expect:
      kv-int8-rounding: present passes
      qsa-clamp: not-affected
      singleton-prefill: applies proven
  - name: vllm-0.29.0
    release: pypi:vllm==0.29.0
    sha256: 09d48617fc2be9c6cdcd5db480651ab0d84817b257204f2cc2e3ecbb70bbb635
    expect:
      kv-int8-rounding: present passes
      qsa-clamp: applies proven
      singleton-prefill: applies proven
  - name: vllm-0.30.0
    release: pypi:vllm==0.30.0
    sha256: ef52ee58c410ead0b8afb190838fa4cbcb52075596f67862a03859d984966ac4
    expect:
      kv-int8-rounding: present passes
      qsa-clamp: applies proven
      singleton-prefill: applies proven
  - name: vllm-0.31.0
    release: pypi:vllm==0.31.0
    sha256: 39132b433967f0962d03d8a5f633b9bee6b32708f566c7d5637b79f8d0ef3433
    expect:
      kv-int8-rounding: present passes
      qsa-clamp: applies proven
      singleton-prefill: present passes
  - name: vllm-0.34.0
    release: pypi:vllm==0.34.0
    sha256: 79ca4b3cd74aec08c4bf476bdf0cb15735b605ae5368526a2faae1e30f044ca2
    expect:
      kv-int8-rounding: present passes
      qsa-clamp: applies proven
      singleton-prefill: present passes
  - name: vllm-0.35.0
    release: pypi:vllm==0.35.0
    sha256: c1d271311e83a8272ef2b596f28f1145599dde26acdcc38046bb306fc762475b
    expect:
      kv-int8-rounding: present passes
      qsa-clamp: applies proven
      singleton-prefill: present passes
  - name: revolta-0.1.4
    release: pypi:revolta==0.1.4
    sha256: ed23ca544a978486c1f6dc9cf6c2ddc9bae256b4ca890c46b1ba6ef35cf4596b
    expect:
      kv-int8-rounding: applies proven
      qsa-clamp: present passes
      singleton-prefill: outdated proven
  - name: sglang-0.5.14
    release: pypi:sglang==0.5.14
    sha256: 2d22e6a17f6c73580aef25d224f3162a1e3bc9cd5043b4022d84975c5e96a0cd
    expect:
      track-buffer-zeroing: not-affected
  - name: sglang-0.5.15
    release: pypi:sglang==0.5.15
    sha256: cdc046eb8b9eb5f622dc0926379c52530c4de55725886620628e8785c15d8a8c
    expect:
      track-buffer-zeroing: applies proven
  - name: sglang-0.5.16
    release: pypi:sglang==0.5.16
    sha256: 4606c41afe011cffd8c729c5c53f18c0a076522b07b860d71039fb5a62325445
    expect:
      track-buffer-zeroing: applies proven
  - name: sglang-0.5.17
    release: pypi:sglang==0.5.17
    sha256: b4cec115215aaf355f1ca94122ea0d00318f19f9d9d59846fdb674203efd1f94
    expect:
      track-buffer-zeroing: applies proven
  - name: sglang-0.5.18
    release: pypi:sglang==0.5.18
    sha256: 8a4fae5995751f32278f9466da6cb77d6dace1ae92b89a30ff8fdcf0c621c324
    expect:
      track-buffer-zeroing: present passes
  - name: sglang-1.0.1
    release: pypi:sglang==1.0.1
    sha256: a9c348b76728a07aff92a94a22f3b1095142f3e9242dcf754461efad3b591a49
    expect:
      track-buffer-zeroing: present passes
