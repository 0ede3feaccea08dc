"""Refuses a device that is not there, before anything could be skipped for want of it."""

from __future__ import annotations

import functools

from backport.errors import EnvironmentFault, InputError
from backport.prove.options import ProveOptions
from backport.prove.sanitizer import find_sanitizer
from backport.prove.stage import find_python, open_stage


def require_device(options: ProveOptions) -> None:
    python = find_python(options)
    if options.sanitize and options.device != "cuda":
        raise InputError("--sanitize checks kernels on a GPU", hint="Add --device cuda.")
    # An environment that is still to be built is checked once it is there.
    if options.device == "cuda" and not options.env and (fault := _cuda_fault(python)):
        hint = (
            "Run on a machine with a GPU, name a Python with a CUDA build of torch with --python, or use --device cpu."
        )
        raise EnvironmentFault(f"--device cuda cannot be used: {fault}", hint=hint)
    if options.sanitize:
        find_sanitizer()


@functools.cache
def _cuda_fault(python: str) -> str | None:
    with open_stage(ProveOptions(python=python)) as stage:
        return stage.run("probe_device", {"device": "cuda"}, stage.folder).fault
