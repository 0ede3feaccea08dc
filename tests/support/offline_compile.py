"""Compiles the kernels for a GPU that this machine need not have. Run it with TRITON_INTERPRET=0 and a capability."""

import sys
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import triton
from triton.backends.compiler import GPUTarget

from support.kernel_cases import OPERATIONS, Draw, gated_delta_rule
from support.kernels import function


@contextmanager
def compiling_for(major, minor):
    """Turns every launch into a compilation, and gives the list of compiled kernels."""
    compiled = []
    target = GPUTarget("cuda", 10 * major + minor, 32)
    driver = SimpleNamespace(
        get_current_device=lambda: 0, get_current_stream=lambda _: 0, get_current_target=lambda: target
    )
    triton.runtime.driver.set_active(driver)

    def compile_only(kernel, grid, *arguments, **options):
        compiled.append(kernel.warmup(*arguments, grid=grid, **options))

    with (
        patch("backport_kernels.launch.launch", compile_only),
        patch("backport_kernels.launch.capability", lambda _: (major, minor)),
    ):
        yield compiled


if __name__ == "__main__":
    capability, *seeds = map(int, sys.argv[1:])
    with compiling_for(*divmod(capability, 10)) as kernels:
        for operation in OPERATIONS:
            kernels.clear()
            for seed in seeds:
                positional, named = operation(Draw(seed))
                function(operation, "kernel")(*positional, **named)
                if operation is gated_delta_rule:
                    function(operation, "chunked")(*positional, **named)
            print(operation.__name__, sum(len(kernel.asm["cubin"]) for kernel in kernels), flush=True)
