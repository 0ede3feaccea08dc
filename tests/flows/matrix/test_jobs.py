"""The job matrix and the action, against GitHub's limits."""

import re
from collections import Counter
from pathlib import Path

import msgspec
import pytest

from backport.errors import InputError
from backport.flows.matrix.grid import Fault, Fork, Grid
from backport.flows.matrix.layout import load_layout
from backport.flows.matrix.shards import Shard, merge_shards

ROOT = Path(__file__).parents[3]
# The first versions that run on Node 24. GitHub's runners no longer have Node 20.
OLDEST_ACTIONS = {"checkout": 5, "cache": 5, "setup-python": 6, "upload-artifact": 6, "download-artifact": 7}


def layout_of(folder, extras):
    forks = "".join(f"  - {{name: fork-{number}, path: ., {extra}}}\n" for number, extra in enumerate(extras))
    (folder / "matrix.yaml").write_text(f"format: 1\nfixes: [qsa-clamp]\nforks:\n{forks}")
    return load_layout(folder / "matrix.yaml")


def test_a_large_matrix_is_dealt_into_256_jobs_with_one_runner_each(tmp_path):
    layout = layout_of(tmp_path, ["devices: [cpu, cuda]"] * 300 + ["runners: {cpu: [big]}"] + [""] * 7)
    jobs, seen = layout.jobs(), Counter()
    for job in jobs:
        rows = Shard.parse(job["shard"]).of(layout.rows)
        assert 1 <= len(rows) <= 3
        for fork, device in rows:
            runner = ["self-hosted", "gpu"] if device == "cuda" else "big" if fork.runners else "ubuntu-latest"
            assert (job["device"], job["runner"]) == (device, runner)
            seen[fork.name, device] += 1
    assert len({(job["fork"], job["device"]) for job in jobs}) == len(jobs) == 256
    assert seen == Counter((fork.name, device) for fork, device in layout.rows)


def test_more_runners_than_jobs_are_refused(tmp_path):
    with pytest.raises(InputError, match="256 jobs"):
        layout_of(tmp_path, [f"runners: {{cpu: [runner-{number}]}}" for number in range(257)]).jobs()


def test_the_rows_of_a_large_matrixs_missing_shard_are_faults(tmp_path):
    layout = layout_of(tmp_path, ["devices: [cpu, cuda]"] * 130)
    forks = [Fork(name=fork.name, source=".", digest=None, devices=["cpu", "cuda"]) for fork in layout.spec.forks]
    for shard in (Shard(1, 3), Shard(3, 3)):
        ran = [Fault(fork=fork.name, device=device, fix="f", message="ran") for fork, device in shard.of(layout.rows)]
        grid = Grid(fixes=["f"], forks=forks, results=[], faults=ran, shard=str(shard), plan="plan")
        (tmp_path / f"{shard.number}.json").write_bytes(msgspec.json.encode(grid))
    lost = [(fault.fork, fault.device) for fault in merge_shards([tmp_path]).faults if fault.message != "ran"]
    assert lost == [(fork.name, device) for fork, device in Shard(2, 3).of(layout.rows)]


def test_no_action_needs_node_20():
    text = "".join(path.read_text() for path in (ROOT / "action.yml", *ROOT.glob("examples/*.yml")))
    used = re.findall(r"uses: actions/([\w-]+)@v(\d+)", text)
    assert used and [(name, version) for name, version in used if int(version) < OLDEST_ACTIONS[name]] == []
