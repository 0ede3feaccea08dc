"""Structural edits, through a patch set on disk."""

import pytest

from support.cli import backport
from support.git import write_files

SPEC = """\
format: 1
name: clamp
version: 1
title: Clamp the count
not_affected:
  - reason: it counts on the device
    when: [{files: [core.py], text: count_on_device}]
prerequisites:
  - reason: the batch needs a size
    origin: {repository: acme/engine, pull_request: 7}
    when: [{files: [core.py], text: size}]
edits:
  - name: clamp
    alternatives:
      - files: [core.py, renamed.py]
        in: Builder.build
        match: $count = int($batch.ends[-1])
        replace: $count = min(int($batch.ends[-1]), $batch.size)
        present: $_ = min(int($batch.ends[-1]), $batch.size)
      - files: [core.py]
        in: Builder.build
        match: launch(grid=1, ends=$ends)
        before: $ends.clamp_()
        present: $_.clamp_()
"""
CORE = """\
def launch(ends, grid):
    return ends.size


class Builder:
    def other(self, batch):
        n = int(batch.ends[-1])
        return n

    def build(self, b):
        {}
        return b
"""
BUGGY, FIXED = "total = int(b.ends[-1])", "total = min(int(b.ends[-1]), b.size)"


@pytest.fixture
def run(tmp_path):
    def run(text, path="core.py", spec=SPEC):
        write_files(tmp_path, {"sets/clamp/1/patch.yaml": spec, f"fork/{path}": text})
        done = backport("apply", "clamp", "--patches", tmp_path / "sets", "-C", tmp_path / "fork", "--json")
        return done, (tmp_path / "fork" / path).read_bytes().decode()

    return run


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_edit_changes_only_the_named_function_and_only_once(run, newline):
    done, text = run(CORE.format(f"{BUGGY}  # why").replace("\n", newline))
    assert (done.result["status"], text) == ("applied", CORE.format(f"{FIXED}  # why").replace("\n", newline))
    assert run(text)[0].result["status"] == "present"


def test_layout_does_not_matter(run):
    assert FIXED in run(CORE.format("total = int(\n            b.ends[ -1 ],\n        )"))[1]


def test_an_alternative_covers_another_shape_with_keywords_in_any_order(run):
    call = "launch(ends=b.ends, grid=1)"
    assert run(CORE.format(call))[1] == CORE.format(f"b.ends.clamp_()\n        {call}")


@pytest.mark.parametrize(
    "body", [f"{BUGGY}\n        {BUGGY}", f"pass  # {FIXED}", f'"{FIXED}"', "total = int(b.ends[0])", "total = ("]
)
def test_anything_but_the_stated_number_of_places_is_a_conflict(run, body):
    done, text = run(CORE.format(body))
    assert (done.result["status"], text) == ("conflict", CORE.format(body))


@pytest.mark.parametrize("body", [f"if False:\n            {FIXED}\n        {BUGGY}", f"{FIXED}\n        {BUGGY}"])
def test_a_fix_beside_the_faulty_code_is_not_present(run, body):
    assert run(CORE.format(body))[0].result["status"] != "present"


def test_not_affected_needs_its_evidence_and_yields_to_the_faulty_code(run):
    assert run("size = 1\n")[0].result["status"] == "conflict"
    assert run("count_on_device = True\n")[0].result["status"] == "not-affected"
    assert run("count_on_device = True\n" + CORE.format(BUGGY))[0].result["status"] == "applied"


def test_a_missing_prerequisite_is_named(run):
    result = run(CORE.format(BUGGY).replace("ends.size", "ends"))[0].result
    assert result["status"] == "needs-prerequisite"
    assert "acme/engine#7" in result["problems"][0]["message"]


@pytest.mark.parametrize(
    ("old", "new"), [("match: $count = int(", "match: $count = = ("), ("replace: $count", "replace: $other")]
)
def test_a_faulty_pattern_names_the_file_and_the_field(run, old, new):
    done, _ = run(CORE.format(BUGGY), spec=SPEC.replace(old, new))
    assert done.code == 2
    assert "patch.yaml" in done.err
    assert "edits[0].alternatives[0]" in done.err


def test_an_edit_of_cuda_code(run):
    edit = "{files: [k.cu], in: store, match: 'int slot = $row * width;', replace: 'long slot = $row * 1L * width;'"
    spec = SPEC.partition("not_affected")[0] + f"edits: [{{name: wide, alternatives: [{edit}, present: long slot}}]}}]"
    source = "__global__ void store(int row, int width) {\n  int slot = row*width;  // flat\n}\n"
    assert run(source, "k.cu", spec)[1] == source.replace("int slot = row*width", "long slot = row * 1L * width")
