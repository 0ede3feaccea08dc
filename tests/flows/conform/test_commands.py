"""`conform` and `adapter`, on a toy engine with planted faults."""

import shlex

import pytest

from support.cli import backport
from support.git import snapshot, write_files
from support.toy import dedented

ADAPTER = ".backport/adapters/toy"
TOY = {
    "toy/__init__.py": "",
    "toy/pool.py": """
        def scatter(pool, x, positions, mask, indices):
            pool[indices[mask], :, :32] = x[positions[mask], :32]

        def restore(pool, checkpoints, slots):
            pool[slots] = pool[checkpoints]

        def parse(name, dtype):
            import a_built_extension

        def null_slot():
            return -1
    """,
    f"{ADAPTER}/adapter.yaml": """
        format: 1
        name: toy
        packages: [toy]
        recognise: [{reason: it is the toy, when: [{files: [toy/pool.py]}]}]
        conventions: {null-slot: [{value: "0"}], colour: [{value: red}]}
    """,
    f"{ADAPTER}/short_conv.py": "def scatter(fork, *given): fork.get('toy.pool:scatter')(*given)",
    f"{ADAPTER}/state_pool.py": "def restore(fork, *given): fork.get('toy.pool:restore')(*given)",
    f"{ADAPTER}/cache_dtype.py": "def parse(fork, *given): return fork.get('toy.pool:parse')(*given)",
    f"{ADAPTER}/conventions.py": """
        PROBES = {
            "null-slot": lambda fork: (str(fork.get("toy.pool:null_slot")()), "it says so"),
            "gone": lambda fork: fork.get("toy.pool:gone"),
            "broken": lambda fork: 1 / 0,
        }
    """,
}


@pytest.fixture
def toy(tmp_path):
    return write_files(tmp_path / "a fork", dedented(TOY))


def test_each_verdict_and_the_command_that_repeats_a_difference(toy):
    before = snapshot(toy)
    done = backport("conform", "-C", toy, "--json")
    rows = {row["operation"]: row for row in done.json["results"]}
    verdicts = {name: row["verdict"] for name, row in rows.items() if row["verdict"] != "absent"}
    assert verdicts == {"track-scatter": "differs", "track-restore": "agrees", "cache-dtype": "could-not-run"}
    assert (done.code, list(done.json["loaded"]), snapshot(toy)) == (1, ["toy/pool.py"], before)
    assert "a_built_extension" in rows["cache-dtype"]["message"]
    row = {"slot": 0, "first_token": 0, "tracked": True}
    assert rows["track-scatter"]["case"] == {"requests": [row], "history": 1, "channels": 33}

    again = backport(*shlex.split(rows["track-scatter"]["reproduce"])[1:])
    assert again.code == 1
    assert rows["track-scatter"]["message"] in again.out


def test_a_run_that_compares_nothing_is_no_success(toy):
    done = backport("conform", "attention", "-C", toy)
    assert done.code == 4
    assert "the adapter has no bridge attention.py" in done.out


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["scatter"], "there is no operation `scatter`"),
        (["--case", "{}"], "exactly one OPERATION"),
        (["track-restore", "--case", "{"], "not JSON"),
        (
            ["track-restore", "--case", '{"requests":[{"checkpoint":1,"slot":1}],"history":1,"channels":1}'],
            "both restored and restored from",
        ),
        (["--adapter", "none"], "no adapter says how"),
    ],
)
def test_bad_input(toy, arguments, complaint):
    done = backport("conform", "-C", toy, "--json", *arguments)
    assert done.code == 2
    assert complaint in done.json["error"]["message"]


def test_check_compares_declarations_with_behaviour(toy):
    done = backport("adapter", "check", "-C", toy, "--json")
    assert done.code == 1
    assert {row["convention"]: (row["verdict"], row["observed"]) for row in done.json["results"]} == {
        "null-slot": ("contradicted", "-1"),
        "colour": ("untested", None),
        "gone": ("absent", None),
        "broken": ("could-not-run", None),
    }


def test_init_finds_a_package_under_another_root_and_overwrites_nothing(tmp_path):
    fork = write_files(tmp_path / "mine", {"src/vllm/sampling_params.py": "class SamplingParams: ...\n"})
    done = backport("adapter", "init", "-C", fork, "--json")
    assert (done.code, done.result["extends"]) == (0, "vllm")
    assert "roots:\n- src\n" in (fork / ".backport/adapters/mine/adapter.yaml").read_text()
    assert backport("status", "qsa-clamp", "-C", fork, "--json").result["adapter"]["name"] == "mine"

    before = snapshot(fork)
    for name, complaint in (("mine", "exists already"), ("vllm", "is taken"), ("../out", "no adapter can be drafted")):
        refused = backport("adapter", "init", name, "-C", fork)
        assert (refused.code, complaint in refused.err) == (2, True), refused.err
    assert snapshot(fork) == before


def test_init_refuses_a_tree_like_no_engine(tmp_path):
    done = backport("adapter", "init", "-C", write_files(tmp_path / "mine", {"app/main.py": ""}))
    assert done.code == 2
    assert "has none of the files" in done.err
