"""The one C lexer, as the merge, the checks and the patterns see it."""

import pytest

from backport.check.native.text import imbalance
from backport.patterns.model import SearchArea
from backport.patterns.pattern import parse_pattern
from backport.syntax.tokens import C_LEXICON


@pytest.mark.parametrize(
    ("code", "tokens"),
    [
        ("n = 1'000'000;", ["n", "=", "1'000'000", ";"]),
        ("f(0xFF'FF, (1'0))", ["f", "(", "0xFF'FF", ",", "(", "1'0", ")", ")"]),
        ("f(L'(', u8'{', '\\'')", ["f", "(", "L'('", ",", "u8'{'", ",", "'\\''", ")"]),
        ("case'{':", ["case", "'{'", ":"]),
        ("a // b { \\\n c (\nd", ["a", "d"]),
        ("a // b { \\\r\n c (\r\nd", ["a", "d"]),
        ("a // C:\\b\nc", ["a", "c"]),
        ('R"x(a )" { )x" b', ['R"x(a )" { )x"', "b"]),
        ('"/* {" a "*/"', ['"/* {"', "a", '"*/"']),
    ],
)
def test_comments_and_literals_hide_their_brackets(code, tokens):
    assert [token.text.decode() for token in C_LEXICON.tokens(code.encode())] == tokens
    assert not any(imbalance(code.encode()).values())


@pytest.mark.parametrize(
    ("path", "pattern", "text", "found"),
    [
        ("k.cu", "f($a, $b);", "f(g(1, 2), /* why */ y[0]);", ["f(g(1, 2), /* why */ y[0]);"]),
        ("k.cu", "1.$digits", "x = 1.5f;", ["1.5f"]),
        ("k.cu", "k<<<$$$>>>(x)", "k << < grid, 32 >> > (x);", ["k << < grid, 32 >> > (x)"]),
        ("k.cu", "f($n);", "f(1'000); g(2'000);", ["f(1'000);"]),
        ("k.cu", "f(x)", "#define CALL f( \\\n x)", ["f( \\\n x)"]),
        ("k.cu", "f(x)", '// f(x)\n"f(x)" /* f(x) */', []),
        ("k.cu", "f(x)", "// gone: \\\n f(x)", []),
        ("k.cu", "f(x)", 'auto s = R"(" f(x) ")";', []),
        ("k.cu", "f(x)", 'auto s = u8R"(\nf(x)\n)";', []),
        ("notes.txt", "host/$name", "don't use https://host/path", ["host/path"]),
    ],
)
def test_what_a_token_pattern_matches(path, pattern, text, found):
    matches = parse_pattern(pattern, path).find(SearchArea(path, text.encode(), (0, len(text))))

    assert [text[slice(*match.span)] for match in matches] == found
