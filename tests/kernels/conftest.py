"""Runs the Triton kernels compiled where there is a GPU, and in the interpreter elsewhere."""

import importlib
import pkgutil

import numpy
import pytest
import torch

import backport_kernels

INTERPRET = "0" if torch.cuda.is_available() else "1"

# Triton reads the variable as kernels are defined. It is set for that and during these tests, and for no other test.
with pytest.MonkeyPatch.context() as patch:
    patch.setenv("TRITON_INTERPRET", INTERPRET)
    for module in pkgutil.walk_packages(backport_kernels.__path__, "backport_kernels."):
        importlib.import_module(module.name)


@pytest.fixture(autouse=True)
def quiet_overflow():
    """Interpreted lanes that are masked off overflow freely, as they do on a GPU."""
    with numpy.errstate(all="ignore"):
        yield


@pytest.fixture(autouse=True)
def triton_mode(monkeypatch, request):
    if request.node.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    monkeypatch.setenv("TRITON_INTERPRET", INTERPRET)
