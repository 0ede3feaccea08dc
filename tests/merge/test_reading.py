"""What the merge stands on: sequence differences, statements, definitions and the sameness of code."""

import random

import pytest

from backport.syntax.phrases import code_key
from backport.syntax.sequences import diff
from backport.syntax.source import Source
from backport.syntax.tokens import lexicon_of
from support.merges import text


def test_the_edits_turn_one_sequence_into_the_other():
    for seed in range(300):
        rng = random.Random(seed)
        old, new = (rng.choices("abcdef"[: rng.randint(1, 6)], k=rng.randrange(20)) for _ in range(2))
        result = old[:]
        for edit in reversed(diff(old, new)):
            result[edit.start : edit.end] = new[edit.new_start : edit.new_end]
        assert result == new, seed


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("f(a, b)", "f(\n    a,\n    b,  # two\n)", True),
        ("x = 'a' 'b'", 'x = ("ab")', True),
        ("return a, b", "return (a, b)", True),
        ("x = (a,)", "x = (a)", False),
        ("x = t[a,]", "x = t[a]", False),
        ("x = (a + b) * c", "x = a + b * c", False),
        ("x = 'a b'", "x = 'ab'", False),
        ("x = f'{a}'", "x = '{a}'", False),
        ("x = b'a'", "x = 'a'", False),
        ("x = r'\\n'", "x = '\\n'", False),
        ("x = '# a'", "x = '# b'", False),
    ],
)
def test_only_layout_is_ignored(one, other, same):
    keys = {code_key(lexicon_of("a.py"), source.encode()) for source in (one, other)}
    assert (len(keys) == 1) is same


def test_native_definitions_and_blocks():
    code = text("""
        template <typename T>
        struct Pool {
          T* take(int n) {
            if (n > 0) {
              log("} is no brace");  // nor is {
            }
            return nullptr;
          }
        };
        __global__ void __launch_bounds__(128) fill(float* out) {
          out[0] = 0;
        }
    """)
    source = Source(lexicon_of("a.cu"), code.encode())
    assert source.is_sound
    assert [scope.name for scope in source.scopes] == ["Pool", "Pool.take", "fill"]
    assert source.text(source.statements[source.at_line(4)].parent).strip() == b"if (n > 0) {"


@pytest.mark.parametrize("code", [b"if a:\nb = 1\n", b"f(a\n", b"if a:\n    b\n  c\n"])
def test_broken_python_is_unsound(code):
    assert not Source(lexicon_of("a.py"), code).is_sound
