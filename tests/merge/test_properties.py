"""Seeded properties, on generated programs with repeated lines and twin functions."""

import random

import pytest

from backport.merge.text import merge_text
from support.cli import backport
from support.git import Repo, snapshot
from support.merges import merge
from support.programs import Line, after, drift, fix, meaning, pick, program, render

PATHS = ["ops.py", "ops.cpp", "ops.cu"]
SEEDS = 150


def versions(seed, path):
    """The base, upstream, the fork, and the fork as it is with the fix."""
    base = program(seed)
    fixing, drifting = fix(seed, base), drift(seed, base)
    return [render(after(base, *steps), path) for steps in ([], [fixing], drifting, [*drifting, fixing])]


def carried(base, upstream, fork, path):
    merged = merge(base, upstream, fork, path)
    return None if merged.conflicts else merged.files[path].data if merged.files else fork


def cases(path):
    start = PATHS.index(path) * SEEDS
    return ((seed, *versions(seed, path)) for seed in range(start, start + SEEDS))


@pytest.mark.parametrize("path", PATHS)
def test_after_drift_the_result_is_the_drifted_fix_or_a_conflict(path):
    landed = 0
    for seed, base, upstream, fork, expected in cases(path):
        if (result := carried(base, upstream, fork, path)) is not None:
            landed += 1
            assert meaning(result, path) == meaning(expected, path), seed
    assert landed > 0.9 * SEEDS


@pytest.mark.parametrize("path", PATHS)
def test_twice_equals_once_and_the_reverse_undoes_it(path):
    """A second run changes nothing. It may stop, where a removed line stood beside one of the fork's own."""
    present = 0
    for seed, base, upstream, fork, expected in cases(path):
        assert carried(base, upstream, expected, path) in (expected, None), seed
        if (result := carried(base, upstream, fork, path)) is not None:
            again = carried(base, upstream, result, path)
            assert again in (result, None), seed
            present += again == result
            reverted = carried(upstream, base, result, path)
            assert reverted is None or meaning(reverted, path) == meaning(fork, path), seed
    assert present > 0.9 * SEEDS


def guard(number, how):
    def operation(model):
        block, at = model.find(number)
        line = Line(2000, block[at].arguments[0], "sanitize", ["rows", "width", "7" if how == "value" else "0"])
        block.insert(at + (how == "late"), Line(2001, "", "debugging", ["rows"], [line]) if how == "nested" else line)

    return operation


@pytest.mark.parametrize("path", PATHS)
def test_a_guard_that_does_not_guard_is_never_present(path):
    """The fork has upstream's new line after the use, in another block, or with another value."""
    for seed in range(SEEDS):
        rng, base = random.Random(seed), program(seed)
        number = pick(rng, base)
        fork = after(base, *drift(seed, base), guard(number, rng.choice(["late", "nested", "value"])))
        old, new, own = (render(model, path) for model in (base, after(base, guard(number, "right")), fork))
        assert carried(old, new, own, path) != own, seed


@pytest.mark.parametrize("seed", range(3))
def test_apply_then_revert_restores_the_bytes(tmp_path, seed):
    path = PATHS[seed % len(PATHS)]
    base, upstream, fork, _ = versions(seed, path)
    origin = Repo(tmp_path / "upstream", {path: base})
    commit = origin.commit({path: upstream}, "Fix the stage")
    target = Repo(tmp_path / "fork", {path: fork})
    arguments = (commit, "--from", origin, "-C", target, "--no-verify", "--force", "--json")
    applied = backport("apply", *arguments).result
    assert applied["status"] == "applied"
    once = snapshot(target.path)
    assert once[path] != fork
    assert backport("apply", *arguments).result["status"] == "present"
    assert snapshot(target.path) == once
    assert backport("revert", applied["fix"], "-C", target).code == 0
    assert snapshot(target.path)[path] == fork


@pytest.mark.parametrize("path", PATHS)
def test_damaged_code_loses_nothing(path):
    def damaged(data):
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data))
            data = (
                data[:at]
                + rng.choice([b"", b"(", b"}", b"\n", b'"', b"\\", b"\xff", b"/*", b"#"])
                + data[at + rng.randrange(30) :]
            )
        return data

    for seed in range(100):
        rng = random.Random(seed)
        base = render(program(seed), path)
        upstream, fork = damaged(base), damaged(base)
        assert merge_text(path, base, upstream, base).data == upstream, seed
        assert merge_text(path, base, upstream, upstream).data == upstream, seed
        assert merge_text(path, base, base, fork).data == fork, seed
        merged = merge_text(path, base, upstream, fork)
        assert all(conflict.fork in fork and conflict.upstream in upstream for conflict in merged.conflicts), seed
