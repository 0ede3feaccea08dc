"""A request's first token must start from an empty state, with or without speculation."""

import pytest

from backport_harness.graphs import capture

# Rows: new tokens, sequence length, state slot, and whether the prompt is unfinished.
DECODE = (1, 9, 1, False)
FIRST_TOKEN = (1, 1, 2, True)
RESUMED_CHUNK = (1, 9, 3, True)
PROMPT = (3, 3, 4, True)
PADDING = (0, 0, 0, False)

misclassified = pytest.mark.shows_bug(raises=AssertionError, match="wrong split")
continues_state = pytest.mark.shows_bug(raises=AssertionError, match="does not start from an empty state")
both_modes = pytest.mark.parametrize("speculation", [False, True], ids=["plain", "speculation"])


def batch(fork, *rows):
    return [fork.bridge("gdn").Row(*row) for row in rows]


def check_split(fork, speculation, rows, counts, flags, tokens=None):
    split = fork.bridge("gdn").Builder(fork, speculation=speculation).split(batch(fork, *rows), tokens)
    live_flags = split.has_initial_state and split.has_initial_state[: counts[0] + counts[1]]
    assert (split.counts, live_flags) == (counts, flags), "wrong split into decodes and prefills"


@misclassified
@both_modes
@pytest.mark.parametrize(
    ("rows", "counts", "flags"),
    [
        pytest.param([FIRST_TOKEN], (0, 1, 0, 1), [False], id="alone"),
        pytest.param([DECODE, FIRST_TOKEN], (1, 1, 1, 1), [True, False], id="after-a-decode"),
        pytest.param([FIRST_TOKEN, PROMPT], (0, 2, 0, 4), [False, False], id="before-a-prompt"),
        pytest.param([RESUMED_CHUNK, FIRST_TOKEN], (1, 1, 1, 1), [True, False], id="after-a-resumed-chunk"),
    ],
)
def test_first_token_is_a_prefill(fork, speculation, rows, counts, flags):
    check_split(fork, speculation, rows, counts, flags)


@misclassified
@both_modes
def test_padding_is_not_counted_as_a_prefill(fork, speculation):
    check_split(fork, speculation, [DECODE, FIRST_TOKEN, PADDING], (1, 1, 1, 1), [True, False], tokens=3)


@both_modes
@pytest.mark.parametrize(
    "rows",
    [
        pytest.param([DECODE], id="decode"),
        pytest.param([(1, 1, 1, False), (1, 1, 2, False)], id="graph-capture"),
        pytest.param([(1, 1, 1, None)], id="phase-unknown"),
    ],
)
def test_other_single_tokens_stay_decodes(fork, speculation, rows):
    check_split(fork, speculation, rows, (len(rows), 0, len(rows), 0), None)


@continues_state
@both_modes
def test_first_token_ignores_the_slots_previous_owner(fork, speculation):
    trial = fork.bridge("gdn_trial").Trial(fork, 1, speculation=speculation)
    assert trial.step(batch(fork, FIRST_TOKEN)) == set()


@pytest.mark.shows_bug(raises=AssertionError, match="does not start from an empty state|belong to no request")
@both_modes
def test_padded_rows_change_no_slot(fork, speculation):
    """Where slot 0 is live, runners fill a padded row of the block table with 0 or -1. Neither may be written."""
    fillers, null_slots = ([0], {0}) if fork.conventions["state-padding"] == "0" else ([0, -1], set())
    trial = fork.bridge("gdn_trial").Trial(fork, 3, speculation=speculation)
    for filler in fillers:
        changed = trial.step(batch(fork, DECODE, FIRST_TOKEN, (0, 0, filler, False))) - null_slots
        assert not changed, f"slots {sorted(changed)} changed, and they belong to no request of the batch"


def test_other_requests_keep_their_results(fork):
    trial = fork.bridge("gdn_trial").Trial(fork, 5)
    assert trial.step(batch(fork, DECODE, RESUMED_CHUNK, PROMPT)) == set()


@pytest.mark.parametrize(
    "newcomer", [pytest.param(RESUMED_CHUNK, id="resumed"), pytest.param(FIRST_TOKEN, id="new", marks=continues_state)]
)
def test_request_joins_a_captured_decode_graph(fork, newcomer):
    trial = fork.bridge("gdn_trial").Trial(fork, 2, full_graph=True)
    captured = trial.builder.build(batch(fork, (1, 1, 1, False), (1, 1, 2, False)))
    replay = capture(fork, lambda: trial.forward(captured))
    trial.dirty()
    _, length, slot, _ = newcomer
    padding = (0, 0, -1 if fork.conventions["state-padding"] == "-1" else 0, False)
    assert trial.step(batch(fork, DECODE, newcomer), replay) == set()
    for step in (1, 2, 3):
        assert trial.step(batch(fork, (1, 9 + step, 1, False), (1, length + step, slot, False)), replay) == set()
    assert trial.step(batch(fork, (1, length + 4, slot, False), padding), replay) == set()
