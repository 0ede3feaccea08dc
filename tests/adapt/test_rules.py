"""Each rule, on a commit and on the same change as a patch file."""

import sys

import pytest

from backport.formats.rules import Rules
from backport.model.adapter import Adapter
from backport.model.change import Change, FileChange
from backport.model.values import replace
from backport.patch.diffs import format_diff
from backport.system import yamlfile
from support.cli import backport
from support.git import write_files
from support.patches import Stopped, carry, carry_changes

PATH = "engine/core.py"


def adapter(rules):
    return Adapter("toy", "", packages=("engine",), rules=yamlfile.parse(rules.encode(), Rules, "rules"))


@pytest.fixture(params=["commit", "patch file"])
def land(request):
    def land(rules, old, new, fork, path=PATH, fork_path=None, **fields):
        change = Change((FileChange(path, path, old.encode(), new.encode()),))
        files, chosen = {fork_path or path: fork}, replace(adapter(rules), **fields)
        if request.param == "commit":
            return carry_changes([change], files, chosen)[fork_path or path].decode()
        return carry(format_diff(change.files), files, chosen)[fork_path or path].decode()

    return land


def test_a_path_map_moves_the_file_and_its_imports(land):
    rules = "paths: [{upstream: engine/ops, fork: engine/layers/ops}]"
    old = "def run():\n    return 1\n"
    new = "from engine.ops.math import one\n\n\ndef run():\n    return one()\n"
    result = land(rules, old, new, old, "engine/ops/run.py", "engine/layers/ops/run.py")
    assert result == new.replace("engine.ops", "engine.layers.ops")


def test_a_repositorys_prefix_is_dropped_for_a_wheel(land):
    assert land("{}", "a = 1\n", "a = 2\n", "a = 1\n", f"python/{PATH}", PATH, upstream_root="python") == "a = 2\n"


def test_a_symbol_map_leaves_longer_names_alone(land):
    old = "def run(batch):\n    return batch.width\n"
    new = "def run(batch):\n    return batch.width + batch.width_limit\n"
    result = land("symbols: [{upstream: width, fork: size}]", old, new, old.replace("width", "size"))
    assert result == "def run(batch):\n    return batch.size + batch.width_limit\n"


def test_an_import_map_moves_only_the_names_that_it_lists(land):
    rules = "imports: [{upstream: engine.utils, fork: engine.maths, names: [ceil_div]}]"
    old = "import os\n\nSIZE = 1\n"
    new = "import os\nfrom engine.utils import ceil_div, log\n\nSIZE = 1\n"
    lines = land(rules, old, new, old).splitlines()
    assert {"from engine.maths import ceil_div", "from engine.utils import log"} < set(lines)


def test_a_keyword_is_renamed_only_for_its_functions(land):
    rules = "keywords: [{functions: [update], upstream: rows, fork: slots}]"
    old = "def run(x):\n    return x\n"
    new = "def run(x):\n    return update(x, rows=1) + other(rows=2)\n"
    assert land(rules, old, new, old) == new.replace("rows=1", "slots=1")


PADDING = """
padding:
  - files: [engine/core.py]
    conventions: {padding: minus-one}
    upstream: {value: 0, constant: NULL_ID, keyword: null_id}
    fork: {value: -1, constant: PAD_ID, keyword: pad_id}
    indices: ["*state_idx"]
"""
STEP = "def step(state_idx, count):\n    prepare()\n    return count\n"
MINUS_ONE = {"conventions": {"padding": "minus-one"}}


@pytest.mark.parametrize(
    ("upstream", "fork"),
    [
        ("state_idx.fill_(NULL_ID)", "state_idx.fill_(PAD_ID)"),
        ("update(null_id=NULL_ID)", "update(pad_id=PAD_ID)"),
        ("skip(state_idx <= 0, count <= 0)", "skip(state_idx < 0, count <= 0)"),
        ("keep(0 < state_idx[count])", "keep(0 <= state_idx[count])"),
    ],
)
def test_padding_follows_the_forks_convention(land, upstream, fork):
    new = STEP.replace("prepare()", f"prepare()\n    {upstream}")
    assert land(PADDING, STEP, new, STEP, **MINUS_ONE) == new.replace(upstream, fork)
    assert land(PADDING, STEP, new, STEP, "engine/other.py", **MINUS_ONE) == new
    assert land(PADDING, STEP, new, STEP) == new


def test_a_bare_zero_that_may_be_padding_is_a_conflict(land):
    with pytest.raises(Stopped, match="bare 0"):
        land(PADDING, STEP, STEP.replace("prepare()", "prepare()\n    state_idx[count:] = 0"), STEP, **MINUS_ONE)


OUTPUTS = "outputs: [{functions: [build], outputs: {upstream: 4, missing: 3}, names: [seen, seen_buffer]}]"
FOUR = """\
def build(rows, places, seen_buffer, slots) -> tuple[list, list, list, list]:
    seen = seen_buffer[: len(rows)]
    rows.sort()
    return rows, places, seen, slots


def use(batch):
    rows, places, seen, slots = build(batch.rows, batch.places, batch.seen_buffer, batch.slots)
    return len(rows)
"""


def three(text):
    for fourth in ("    seen = seen_buffer[: len(rows)]\n", " batch.seen_buffer,", " seen_buffer,", " seen,"):
        text = text.replace(fourth, "")
    return text.replace("list, list, list, list", "list, list, list")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    rows.sort()\n", "    if not rows:\n        return rows, places, seen, slots\n    rows.sort()\n"),
        ("slots) -> tuple", "slots, limit=None) -> tuple"),
        ("batch.places,", "batch.places[:8],"),
        (
            "    return len(rows)\n",
            "    rows, places, seen, slots = build(rows, places, batch.seen_buffer, slots)\n    return len(rows)\n",
        ),
    ],
)
def test_a_four_output_change_lands_on_three_outputs(land, old, new):
    fixed = FOUR.replace(old, new)
    assert land(OUTPUTS, FOUR, fixed, three(FOUR)) == three(fixed)


def test_a_change_that_needs_the_missing_output_is_a_conflict(land):
    with pytest.raises(Stopped, match="needs seen"):
        land(OUTPUTS, FOUR, FOUR.replace("return len(rows)", "return len(rows) + max(seen)"), three(FOUR))


def test_a_forks_own_adapter_formats_only_the_changed_lines(tmp_path):
    spec = f"""
        format: 1
        name: toy
        packages: [engine]
        recognise: [{{reason: it is the toy, when: [{{files: [{PATH}]}}]}}]
        formatter: [{sys.executable}, -m, ruff, format, --stdin-filename, "{{path}}"]
        rules: {{symbols: [{{upstream: LIMIT, fork: MOST}}]}}
    """
    fix = f"--- a/{PATH}\n+++ b/{PATH}\n@@ -1,2 +1,2 @@\n LIMIT=1\n-size=2\n+size=min( 2,LIMIT )\n"
    write_files(tmp_path, {PATH: "MOST=1\nsize=2\n", ".backport/adapters/toy/adapter.yaml": spec, "fix.patch": fix})
    result = backport("apply", tmp_path / "fix.patch", "-C", tmp_path, "--json").result
    assert (result["adapter"]["name"], result["method"]) == ("toy", "adapted")
    assert (tmp_path / PATH).read_text() == "MOST=1\nsize = min(2, MOST)\n"
