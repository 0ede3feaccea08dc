"""With speculation configured, a request's first token must start from an empty state."""

import pytest

from backport_harness.graphs import capture

continues_state = pytest.mark.shows_bug(raises=AssertionError, match="does not start from an empty state")


@pytest.fixture
def row(fork):
    def make(query_len, seq_len, slot, *, prefilling=False):
        return fork.bridge("gdn").Row(query_len, seq_len, slot, prefilling)

    return make


def new_trial(fork, tokens, **options):
    fork.not_tested("speculation off, where version 1 leaves the bug in place")
    return fork.bridge("gdn_trial").Trial(fork, tokens, speculation=True, **options)


@pytest.mark.shows_bug(raises=AssertionError, match="taken for a decode")
@pytest.mark.parametrize("decodes", [0, 2])
def test_first_token_is_a_prefill(fork, row, decodes):
    rows = [*(row(1, 9, 3 + index) for index in range(decodes)), row(1, 1, 2, prefilling=True)]
    split = fork.bridge("gdn").Builder(fork, speculation=True).split(rows)
    assert split.counts == (decodes, 1, decodes, 1), "the first token is taken for a decode"
    assert split.has_initial_state == [True] * decodes + [False]


@pytest.mark.parametrize("prefilling", [False, None], ids=["graph-capture", "phase-unknown"])
def test_other_single_tokens_stay_decodes(fork, row, prefilling):
    split = fork.bridge("gdn").Builder(fork, speculation=True).split([row(1, 1, 1, prefilling=prefilling)])
    assert split.counts == (1, 0, 1, 0)


@continues_state
def test_first_token_ignores_the_slots_previous_owner(fork, row):
    assert new_trial(fork, 1).step([row(1, 1, 2, prefilling=True)]) == set()


def test_resumed_chunk_keeps_its_state(fork, row):
    assert new_trial(fork, 2).step([row(1, 9, 1), row(1, 9, 3, prefilling=True)]) == set()


@continues_state
def test_padded_rows_change_no_slot(fork, row):
    trial = new_trial(fork, 3)
    rows = [row(1, 9, 1), row(1, 1, 2, prefilling=True), row(0, 0, 0)]
    changed = trial.step(rows)
    if fork.conventions["state-padding"] == "0":
        changed.discard(0)
    elif changed == {0}:
        pytest.skip("padded rows: version 1 as 1Cat wrote it lets them clear slot 0. Version 2 drops them")
    assert changed == set()


@continues_state
def test_request_joins_a_captured_decode_graph(fork, row):
    trial = new_trial(fork, 2, full_graph=True)
    captured = trial.builder.build([row(1, 1, 1), row(1, 1, 2)])
    replay = capture(fork, lambda: trial.forward(captured))
    trial.dirty()
    steps = [
        [row(1, 9, 1), row(1, 1, 2, prefilling=True)],
        *([row(1, 8 + length, 1), row(1, length, 2)] for length in (2, 3, 4)),
        [row(1, 5, 2), row(0, 0, -1 if fork.conventions["state-padding"] == "-1" else 0)],
    ]
    assert [trial.step(rows, replay) for rows in steps] == [set()] * len(steps)
