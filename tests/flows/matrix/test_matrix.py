import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.cli import backport
from support.git import snapshot, write_files
from support.shop import FIXED, PRICES, REWRITTEN

ROOT = Path(__file__).parents[3]
MATRIX = """\
patches: [sets]
fixes: [first-item]
runners: {{cuda: [self-hosted, h100]}}
forks:
  - {{name: buggy, git: "{url}", ref: main, expect: {{first-item: applies proven}}}}
  - {{name: fixed, path: fixed, expect: {{first-item: present passes}}}}
  - {{name: rewritten, path: rewritten, expect: {{first-item: conflict}}}}
"""


@pytest.fixture
def file(shop, tmp_path):
    backport("record", shop.fix, "--from", shop.upstream, "--name", "first-item", "--patches", tmp_path / "sets")
    shop.plain_folder("fixed", **{PRICES: FIXED, "tests/test_prices.py": shop.upstream.read("tests/test_prices.py")})
    shop.plain_folder("rewritten", **{PRICES: REWRITTEN})
    return write_files(tmp_path, {"matrix.yaml": MATRIX.format(url=shop.fork.path.as_uri())}) / "matrix.yaml"


def cells(document):
    return [(cell["fork"], cell["status"], cell["proof"]) for cell in document["results"]]


def test_cells_are_proven_cached_and_recomputed_when_a_fork_changes(file, tmp_path):
    before = snapshot(tmp_path)
    first = backport("matrix", file, "--json")
    expected = [("buggy", "applies", "proven"), ("fixed", "present", "passes"), ("rewritten", "conflict", "unverified")]
    assert (first.code, cells(first.json)) == (0, expected)
    assert snapshot(tmp_path) == before

    write_files(tmp_path / "fixed", {PRICES: REWRITTEN})
    outputs = ("--junit", tmp_path / "junit.xml", "--summary", tmp_path / "summary.md", "-o", tmp_path / "grid.json")
    second = backport("matrix", file, "--json", *outputs)
    assert (second.code, [cell["cached"] for cell in second.json["results"]]) == (1, [True, False, True])
    assert len(ElementTree.parse(tmp_path / "junit.xml").findall(".//failure")) == 1
    assert "expected present passes, got conflict" in (tmp_path / "summary.md").read_text()
    assert "rewritten" in backport("report", "html", "--matrix", tmp_path / "grid.json", "-C", tmp_path / "fixed").out


def test_shards_merge_into_the_same_cells_and_a_missing_one_fails(file, tmp_path):
    for number in (1, 2):
        assert backport("matrix", file, "--shard", f"{number}/2", "-o", tmp_path / f"shards/{number}.json").code == 0
    merged = backport("matrix", "--merge", tmp_path / "shards", "--json")
    assert (merged.code, cells(merged.json)) == (0, cells(backport("matrix", file, "--json").json))
    partial = backport("matrix", "--merge", tmp_path / "shards/1.json", "--json")
    assert (partial.code, partial.json["missing_shards"]) == (4, ["2/2"])


def test_one_cells_fault_does_not_stop_the_others(file, shop, tmp_path):
    shutil.rmtree(shop.fork.path)
    done = backport("matrix", file, "--json", "--records", tmp_path / "records")
    assert (done.code, len(done.json["results"]), done.json["faults"][0]["fork"]) == (4, 2, "buggy")
    assert len(list(tmp_path.glob("records/*/*.verified.*.json"))) == 2


def test_jobs_name_a_runner_for_each_fork_and_device(file):
    file.write_text(file.read_text().replace("path: fixed,", "path: fixed, devices: [cpu, cuda],"))
    jobs = json.loads(backport("matrix", file, "--print-jobs").out)["include"]
    assert [job["shard"] for job in jobs] == ["1/4", "2/4", "3/4", "4/4"]
    assert [job["runner"] for job in jobs[1:3]] == ["ubuntu-latest", ["self-hosted", "h100"]]


def test_an_expectation_for_an_unknown_fix_is_refused(file):
    file.write_text(file.read_text().replace("first-item: conflict", "frist-item: conflict"))
    assert "Did you mean `first-item`" in backport("matrix", file).err


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_action_and_the_example_workflow_pass_actionlint(tmp_path):
    workflow = (ROOT / "examples/matrix-workflow.yml").read_text()
    files = {
        ".github/workflows/matrix.yml": workflow,
        ".backport-toolkit/action.yml": (ROOT / "action.yml").read_text(),
    }
    (write_files(tmp_path, files) / ".git").mkdir()
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
