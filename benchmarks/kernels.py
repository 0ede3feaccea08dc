"""Times each Triton kernel beside the engine's own on a GPU, after checking that they give the same results.

backport fetch pypi:vllm==0.31.0 vllm && backport fetch pypi:sglang==0.5.17 sglang
python benchmarks/kernels.py --vllm vllm --sglang sglang
"""

from __future__ import annotations

import argparse
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from backport_harness import Fork, Settings, open_fork

if TYPE_CHECKING:
    from kernels_contests import Contest

ADAPTERS = Path(__file__).resolve().parents[1] / "fork_adapters"
ENGINES = ("vllm", "sglang")
ROUNDS, SAMPLES, CALLS_IN_A_GRAPH = 3, 25, 100
HEAD_START_CYCLES = 4_000_000
LARGE_COPY_BYTES = 2 << 30
COLUMNS = ("Kernel and shape", "Ours, µs", "Theirs, µs", "Ratio", "Our TB/s", "Copy of as many bytes, µs", "Difference")


def open_engine(name: str, tree: Path) -> Fork:
    bridges = [str(ADAPTERS / name)]
    return open_fork(Settings(str(tree.resolve()), [name], bridges=bridges, device="cuda", autotune=True))


def microseconds(run: Callable[[], object], cold: bool) -> float:
    """The median time of a call on the device: after flushing the L2 cache, or as one of many in a replayed graph."""
    run()
    if cold:
        flushed = torch.empty(256 << 20, dtype=torch.uint8, device="cuda")
        return _median(run, flushed.zero_)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(CALLS_IN_A_GRAPH):
            run()
    return _median(graph.replay, graph.replay) / CALLS_IN_A_GRAPH


def _median(run: Callable[[], object], prepare: Callable[[], object]) -> float:
    """As `triton.testing.do_bench`, but the device first waits for the host, whose launch overhead would count."""
    spans = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(SAMPLES)]  # type: ignore[no-untyped-call]
    for start, end in spans:
        torch.cuda._sleep(HEAD_START_CYCLES)  # type: ignore[no-untyped-call]
        prepare()
        start.record()
        run()
        end.record()
    torch.cuda.synchronize()
    return 1000 * statistics.median(float(start.elapsed_time(end)) for start, end in spans)


def difference(ours: list[Tensor], theirs: list[Tensor]) -> float:
    """The largest relative error of a tensor, by the Euclidean norm."""
    pairs = [(a.double(), b.double()) for a, b in zip(ours, theirs, strict=True)]
    return float(torch.stack([(a - b).norm() / b.norm().clamp(min=1e-30) for a, b in pairs]).max())


def copy_moving(moved: int) -> Callable[[], object]:
    """A device-to-device copy that reads half of these bytes and writes the other half."""
    source = torch.randint(256, (moved // 2,), dtype=torch.uint8, device="cuda")
    return partial(torch.empty_like(source).copy_, source)


def race(contest: Contest) -> bool:
    """Prints the contest's row, and returns whether the results agree."""
    result = contest.ours()
    error = float(torch.tensor([difference(result, run()) for run in contest.theirs.values()]).max())
    runs: dict[str, Callable[[], object]] = {"ours": contest.ours, **contest.theirs}
    if contest.moved:
        runs["copy"] = copy_moving(contest.moved)
    rounds = [{way: microseconds(run, bool(contest.moved)) for way, run in runs.items()} for _ in range(ROUNDS)]
    times = {way: sorted(taken[way] for taken in rounds)[ROUNDS // 2] for way in runs}
    ours, best = times["ours"], min(contest.theirs, key=times.__getitem__)
    rate = f"{contest.moved / ours / 1e6:.2f}" if contest.moved else ""
    copy = f"{times['copy']:.2f}" if contest.moved else ""
    theirs = f"{times[best]:.2f}" + (f" ({best})" if best else "")
    agree = error <= contest.tolerance
    verdict = f"{error:.1g}" + ("" if agree else " DIFFERS")
    print_row(contest.name, f"{ours:.2f}", theirs, f"{times[best] / ours:.2f}", rate, copy, verdict)
    spans = (
        f"{way or 'theirs'} {min(t[way] for t in rounds):.2f} to {max(t[way] for t in rounds):.2f}" for way in runs
    )
    print(f"{contest.name}: {', '.join(spans)}", file=sys.stderr)
    return agree


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def describe_card() -> None:
    import triton

    rate = LARGE_COPY_BYTES / microseconds(copy_moving(LARGE_COPY_BYTES), cold=True) / 1e6
    versions = f"torch {torch.__version__}, Triton {triton.__version__}"
    print(f"{torch.cuda.get_device_name()}, {versions}. A device-to-device copy moves {rate:.2f} TB/s.\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for engine in ENGINES:
        parser.add_argument(f"--{engine}", type=Path, metavar="TREE", help=f"the folder that holds {engine}/")
    parser.add_argument("groups", nargs="*", help="the groups of kernels to time (default: all of the given engines)")
    options = parser.parse_args()
    trees = {engine: tree for engine in ENGINES if (tree := getattr(options, engine))}
    if not trees or not all((tree / engine).is_dir() for engine, tree in trees.items()):
        parser.error("give --vllm or --sglang, each with the folder that holds the engine's package")
    if not torch.cuda.is_available():
        parser.error("this benchmark needs a CUDA device")
    forks = {engine: open_engine(engine, tree) for engine, tree in trees.items()}
    # This imports Triton, which has to come after the forks are opened.
    from kernels_contests import GROUPS

    available = [name for name, (engine, _) in GROUPS.items() if engine in forks]
    if not set(options.groups) <= set(available):
        parser.error(f"the groups of the given engines are {', '.join(available)}")
    describe_card()
    print_row(*COLUMNS)
    print_row(*["---"] * len(COLUMNS))
    agreed: list[bool] = []
    for engine, contests in (GROUPS[name] for name in options.groups or available):
        torch.manual_seed(0)
        with torch.device("cuda"):
            prepared = list(contests(forks[engine]))
        agreed += map(race, prepared)
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
