"""Chooses between Triton's interpreter and a GPU, which has to happen before Triton is imported."""

from __future__ import annotations

import os
import platform
import sys

from backport_harness.errors import HarnessFault


def prepare_device(device: str) -> None:
    interpret = device == "cpu"
    if "triton" in sys.modules and (os.environ.get("TRITON_INTERPRET") == "1") != interpret:
        raise HarnessFault(f"Triton was imported before the harness could set it up for {device}")
    os.environ["TRITON_INTERPRET"] = str(int(interpret))
    if interpret:
        from backport_harness.interpreter.hooks import install

        install()
        return
    import torch

    if not torch.cuda.is_available():
        raise HarnessFault(f"torch {torch.__version__} sees no CUDA device")


def describe_device(device: str) -> dict[str, object]:
    versions = {"python": platform.python_version()}
    for name in ("torch", "triton", "numpy", "pytest"):
        if version := getattr(sys.modules.get(name), "__version__", None):
            versions[name] = str(version)
    if device == "cuda":
        import torch

        versions |= {"cuda": str(torch.version.cuda), "gpu": torch.cuda.get_device_name()}
    return {"device": device, "versions": versions}


def device_fault(device: str) -> str | None:
    """The error that has spoilt the CUDA context, if there is one. No later launch of this process can be trusted."""
    if device != "cuda":
        return None
    import torch

    try:
        torch.cuda.synchronize()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None
