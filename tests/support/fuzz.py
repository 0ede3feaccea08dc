"""Mutation fuzzing of the patch reader and of structural patterns. Any exception but a refusal is a crash."""

import contextlib
import random

from backport.errors import InputError
from backport.formats.patchset import Alternative, Edit
from backport.model.adapter import NO_ADAPTER
from backport.model.tree import EXECUTABLE, SYMLINK, File
from backport.patch.diffs import changes_between, format_diff
from backport.patterns.edits import apply_edits
from backport.patterns.validate import validate
from support.git import memory_tree
from support.patches import Stopped, carry
from support.shop import BUGGY, FIXED

CUDA = "__global__ void store(int* out, int row) {\n  int slot = row * 4;  // flat\n  out[slot] = max(row, 0);\n}\n"
FILES = {"a.py": BUGGY, "k.cu": CUDA, "é x.txt": "1\r\n2\r\n3", "blob": b"\0\1\2" * 40, "gone": "old\n"}
_AFTER = {
    "a.py": File(FIXED.replace("len(items)", "len(set(items))").encode()),
    "k.cu": File(CUDA.replace("int slot", "long slot").encode(), EXECUTABLE),
    "é x.txt": File(b"1\r\n4\r\n3"),
    "blob": File(b"\0\1\3" * 40),
    "gone": None,
    "link": File(b"a.py", SYMLINK),
    "empty": File(b""),
}
_MAIL = (
    b"From " + b"a" * 40 + b" Mon Sep 17 00:00:00 2001\nFrom: =?UTF-8?q?Zo=C3=AB?= <z@example.com>\n"
    b"Date: Sun, 1 Feb 2026 10:00:00 +0100\nSubject: [PATCH 1/2] Fix\n it\nMIME-Version: 1.0\n"
    b"Content-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: 8bit\n\nWhy.\n---\n a.py | 2 +-\n\n"
)
_PATCH_WORDS = [
    *b'@@ @@@ --- +++ /dev/null a/ b/ .. \\ " \\303 ``` 0 -1 ,0 99999999999999999999 120000 160000 =?x?b?'.split(),
    *(b"\0", b"\r", b"\n", b"\t", b"\x1b[31m", b"\xff\xfe", b"\xef\xbb\xbf", b"diff --git ", b"rename from a.py\n"),
    *(b"copy to z\n", b"\\ No newline at end of file\n", b"GIT binary patch\n", b"delta 3\n", b"literal 0\n", b"-- \n"),
    *(b"Content-Transfer-Encoding: base64\n", b"quoted-printable", b"multipart/mixed; boundary=x", b"Description: "),
]
_PATTERNS = [
    b"for $item in $items[1:]:\n    $$$body",
    b"$count = len($items)",
    b"amount += $_",
    b"def describe($$$):\n    $$$",
    b'return f"{count} items"',
    b"int $slot = $row * 4;",
    b"max($$$arguments)",
    b"TAX = $rate",
]
_PATTERN_WORDS = [
    *b"$ $$ $$$ $x $_ $$$x ( ) [ ] { } ' \" ''' # // /* \\ , : ; = * ** . @ lambda if else not import async".split(),
    *(b"\n", b"\n    ", b"\t", b"\r", b"\0", b"\f", "é".encode(), b"(" * 300, b"-" * 3000, b"f'{$x}'", b"1" * 5000),
]


def _patches():
    diffs = [format_diff([change]) for change in changes_between(memory_tree(FILES), _AFTER)]
    plain = b"--- old/a.py\t2026-02-01\n+++ new/a.py\t2026-02-01\n@@ -6 +6 @@\n-    for item in items[1:]:\n+    pass\n"
    moved = b"diff --git a/gone b/here\nsimilarity index 100%\nrename from gone\nrename to here\n"
    whole = b"".join(diffs)
    return [*diffs, whole, plain, moved, _MAIL + whole, _MAIL + diffs[0] + b"-- \n2.39\n\n" + _MAIL + moved]


def mutated(data, words, chance):
    for _ in range(chance.randint(1, 4)):
        lines = data.splitlines(keepends=True) or [b""]
        line, at = chance.randrange(len(lines)), chance.randint(0, len(data))
        data = chance.choice(
            [
                data[:at] + chance.choice(words) + data[at + chance.choice([0, 0, 1, 5]) :],
                data[:at] + chance.randbytes(1) + data[at + 1 :],
                data[:at] + data[at + chance.choice([1, 3, 20, len(data)]) :],
                b"".join(lines[:line] + lines[line + 1 :]),
                b"".join([*lines[:line], chance.choice(lines), *lines[line:]]),
                b"".join([*lines[:line], chance.choice(words), *lines[line:]]),
            ]
        )
    return data


def fuzz_patches(seed):
    """Yields for each input whether it was carried."""
    chance, seeds = random.Random(seed), _patches()
    while True:
        patch, files = chance.choice(seeds), FILES
        if chance.random() < 0.2:
            files = FILES | {"a.py": mutated(BUGGY.encode(), _PATTERN_WORDS, chance)}
        else:
            patch = mutated(patch, _PATCH_WORDS, chance)
        yield _survives(carry, patch, files)


def fuzz_patterns(seed):
    """Yields for each edit whether it was valid."""
    chance = random.Random(seed)
    while True:
        start = chance.choice(_PATTERNS)
        texts = [mutated(start, _PATTERN_WORDS, chance) if chance.random() < 0.5 else start for _ in range(3)]
        match, code, present = (text.decode(errors="replace") or "x" for text in texts)
        action = {chance.choice(["replace", "before", "after"]): code}
        alternative = Alternative(files=(chance.choice(["a.py", "k.cu"]),), match=match, present=(present,), **action)
        yield _survives(_edit, Edit(name="edit", alternatives=(alternative,)))


def _edit(edit):
    validate(edit, "patch.yaml")
    apply_edits([edit], memory_tree(FILES), NO_ADAPTER)


def _survives(run, *arguments):
    try:
        with contextlib.suppress(InputError, Stopped):
            run(*arguments)
            return True
    except Exception as error:
        raise AssertionError(f"crashed on {arguments!r}") from error
    return False
