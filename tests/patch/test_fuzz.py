import itertools

import pytest

from support.fuzz import fuzz_patches, fuzz_patterns


@pytest.mark.parametrize("fuzz", [fuzz_patches, fuzz_patterns])
def test_mutated_input_is_taken_or_refused_and_never_crashes(fuzz):
    assert set(itertools.islice(fuzz(seed=1), 3000)) == {True, False}
