"""Finds the value of each convention by running the tree's code."""

from __future__ import annotations

import torch

from backport_harness import Fork
from backport_harness.conform.conventions import describe_writers, slot_zero_writers
from backport_kernels.qsa.inputs import Layout


def state_padding(fork: Fork) -> tuple[str, str]:
    gdn = fork.bridge("gdn")
    # No runner would put 5 in a padded row, so what comes out is the builder's own choice.
    rows = [gdn.Row(1, 9, 1, False), gdn.Row(0, 0, 5, False)]
    builder = gdn.Builder(fork, full_graph=True)
    padded = builder.split(rows, num_tokens=2).state_indices[-1]
    writers = slot_zero_writers(fork)
    consistent = (padded == 0 and not any(writers.values())) or (padded == -1 and all(writers.values()))
    return str(padded) if consistent else "mixed", f"the builder pads with {padded}, {describe_writers(writers)}"


def qsa_outputs(fork: Fork) -> tuple[str, str]:
    qsa = fork.bridge("qsa")
    starts, lengths, table = (torch.tensor(values, device=fork.device).int() for values in ([0, 1], [1], [[1]]))
    batch = qsa.Batch(starts, lengths, table, torch.tensor([0], device=fork.device), 1)
    outputs = qsa.Builder(fork, "triton", batch, Layout(4)).build()
    return str(len(outputs)), f"the Triton builder returns {', '.join(outputs)}"


PROBES = {"state-padding": state_padding, "qsa-outputs": qsa_outputs}
