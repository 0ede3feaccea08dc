"""Where only a place is in doubt, the fix's test may choose it, and only if it leaves no doubt."""

import pytest

from backport.flows.resolve.candidates import orders
from backport.syntax.tokens import C_LEXICON, PYTHON_LEXICON
from support.cli import backport
from support.git import Repo, snapshot, write_files

PATH = "shop/fares.py"
OLD = "def fare(price, is_child=False):\n    price = int(price)\n    return price\n"
DISCOUNT = "    price = price - 5\n"
FLOOR = "    price = max(price, 2)\n"


def adding(*lines):
    return OLD.replace("    return", "".join(lines) + "    return")


def regression(claim):
    return {"tests/test_fares.py": f"from shop.fares import *\n\n\ndef test_fare():\n    assert {claim}\n"}


def stage(tmp_path, ours, fixed, claim, old=OLD):
    upstream = Repo(tmp_path / "upstream", {"shop/__init__.py": "", PATH: old, "pyproject.toml": ""})
    fork = upstream.clone(tmp_path / "fork")
    fork.commit({PATH: ours})
    return fork, (upstream.commit({PATH: fixed, **regression(claim)}), "--from", upstream, "-C", fork)


def test_the_one_order_that_is_proven_is_taken_and_the_record_says_so(tmp_path):
    fork, fix = stage(tmp_path, adding(DISCOUNT), adding(FLOOR), "fare(0) == 2")
    assert backport("apply", *fix, "--no-verify", "--json").result["status"] == "conflict"

    result = backport("apply", *fix, "--json").result

    assert (result["status"], result["proof"], fork.read(PATH)) == ("applied", "proven", adding(DISCOUNT, FLOOR))
    record = fork.read(f".backport/{result['record']}")
    assert '"rule": "chosen-by-proof"' in record and "of 2 plausible results" in record
    assert "the fork's own code at the conflict" in record
    assert backport("status", *fix, "--check").code == backport("audit", "-C", fork).code == 0


@pytest.mark.parametrize(
    ("ours", "theirs", "claim", "why"),
    [
        (DISCOUNT, FLOOR, "fare(0) > -4", "more than one passes"),
        (DISCOUNT, FLOOR, "fare(0) == 2 and fare(9) == 9", "each fails"),
        (DISCOUNT, FLOOR, "fare(50) > 0", "cannot judge"),
        (DISCOUNT, FLOOR + "    if is_child and price:\n        price //= 2\n", "fare(0) == 2", "did not run all"),
    ],
    ids=["both pass", "both fail", "it shows no bug", "it leaves lines out"],
)
def test_a_test_that_leaves_doubt_leaves_the_conflict(tmp_path, ours, theirs, claim, why):
    fork, fix = stage(tmp_path, adding(ours), adding(theirs), claim)
    before = snapshot(fork.path)

    done = backport("apply", *fix, "--json")

    assert (done.code, done.result["status"], snapshot(fork.path)) == (1, "conflict", before)
    assert why in done.result["problems"][-1]["message"]


def test_a_hunk_that_fits_two_places_goes_where_the_test_needs_it(tmp_path):
    block = "        price += 1\n        price *= 2\n        price -= 3\n"
    old = f"def fare(price, is_child):\n    if is_child:\n{block}    else:\n{block}    return price\n"
    fork = Repo(tmp_path / "fork", {"shop/__init__.py": "", PATH: old, "pyproject.toml": ""})
    hunk = "@@ -40,3 +40,3 @@\n         price += 1\n-        price *= 2\n+        price *= 4\n         price -= 3\n"
    write_files(tmp_path, {"fix.patch": f"--- a/{PATH}\n+++ b/{PATH}\n{hunk}", **regression("fare(1, False) == 5")})
    words = (tmp_path / "fix.patch", "-C", fork)

    assert backport("apply", *words).code == 1
    result = backport("apply", *words, "--test", tmp_path / "tests/test_fares.py", "--json").result

    assert (result["status"], result["problems"]) == ("applied", [])
    assert fork.read(PATH) == "*= 4".join(old.rsplit("*= 2", 1))
    assert "the other places that the hunk fits" in result["evidence"]["not_tested"][-1]
    assert backport("status", *words, "--check").code == 0


@pytest.mark.parametrize(
    ("base", "upstream", "fork", "expected"),
    [
        ("", "u()\n", "f()\n", ["u()\nf()\n", "f()\nu()\n"]),
        (
            "",
            "u()\n",
            "if f:\n  g()\nh()\n",
            ["u()\nif f:\n  g()\nh()\n", "if f:\n  g()\nu()\nh()\n", "if f:\n  g()\nh()\nu()\n"],
        ),
        ("", "u()\r\n", "# Why\r\nf()\r\n", ["u()\r\n# Why\r\nf()\r\n", "# Why\r\nf()\r\nu()\r\n"]),
        ("", "elif u:\n  a\n", "elif f:\n  b\n", ["elif u:\n  a\nelif f:\n  b\n", "elif f:\n  b\nelif u:\n  a\n"]),
        ("", "@u\n", "@f\n", ["@u\n@f\n", "@f\n@u\n"]),
        ("", "u()\n", "return f\n", ["u()\nreturn f\n"]),
        ("", "raise u\n", "f()\n", ["f()\nraise u\n"]),
        ("", "u()\n", "  f()\n", []),
        ("", "x = u(x)\n", "if f:\n  x = 1\n", []),
        ("a()\n", "u()\na()\n", "f()\ng()\n", ["u()\nf()\ng()\n", "f()\nu()\ng()\n"]),
        ("a()\nb()\n", "u()\n", "a()\nf()\nb()\n", ["f()\nu()\n", "u()\nf()\n"]),
        ("a()\n", "u()\n", "f()\n", []),
        ("a()\n", "if u:\n  a()\n", "a()\nf()\n", ["if u:\n  a()\nf()\n"]),
        ("g(a)\n", "g(a, u)\n", "g(a, f)\n", ["g(a, u, f)\n", "g(a, f, u)\n"]),
        ("[a, b]\n", "[a, u(1, 2), b]\n", "[a, f, b]\n", ["[a, u(1, 2), f, b]\n", "[a, f, u(1, 2), b]\n"]),
        ("x = a\n", "x = a + u\n", "x = a * f\n", []),
    ],
)
def test_the_orders_of_python(base, upstream, fork, expected):
    found = orders(PYTHON_LEXICON, base.encode(), upstream.encode(), fork.encode())

    assert sorted(text.decode() for text in found) == sorted(expected)


def test_nothing_comes_between_an_if_and_its_else():
    fork = b"if (f) {\n  a();\n}\nelse {\n  b();\n}\n"

    assert sorted(orders(C_LEXICON, b"", b"u();\n", fork)) == [fork + b"u();\n", b"u();\n" + fork]
