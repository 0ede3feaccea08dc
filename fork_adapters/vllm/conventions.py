"""Finds the value of each convention by running the tree's code."""

from __future__ import annotations

import torch

from backport_harness import Fork
from backport_harness.conform.conventions import describe_writers, slot_zero_writers
from backport_kernels.qsa.inputs import Layout

_RUNNERS_OWN = 5


def state_padding(fork: Fork) -> tuple[str, str]:
    gdn = fork.bridge("gdn")
    # The builder pads an empty row, or the batch up to its token count. Some leave both to the runner.
    rows = [gdn.Row(1, 9, 1, False), gdn.Row(0, 0, _RUNNERS_OWN, False)]
    fillers = set(gdn.Builder(fork, full_graph=True).split(rows, num_tokens=4).state_indices[1:]) - {_RUNNERS_OWN}
    writers = slot_zero_writers(fork)
    values = fillers | {-1 if writes else 0 for writes in writers.values()}
    padding = f"pads with {' and '.join(map(str, sorted(fillers)))}" if fillers else "leaves padding to the runner"
    return str(values.pop()) if len(values) == 1 else "mixed", f"the builder {padding}, {describe_writers(writers)}"


def qsa_outputs(fork: Fork) -> tuple[str, str]:
    qsa = fork.bridge("qsa")
    starts, lengths, table = (torch.tensor(values, device=fork.device).int() for values in ([0, 1], [1], [[1]]))
    batch = qsa.Batch(starts, lengths, table, torch.tensor([0], device=fork.device), 1)
    outputs = qsa.Builder(fork, "triton", batch, Layout(4)).build()
    return str(len(outputs)), f"the Triton builder returns {', '.join(outputs)}"


PROBES = {"state-padding": state_padding, "qsa-outputs": qsa_outputs}
