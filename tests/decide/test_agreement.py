"""A fix is applied, and the fork is then edited at random: harmlessly, or so that the fault is back in disguise.

Running the fork's code says which it was. The four commands must agree, and none may say `present` over the fault.
"""

import random
import textwrap

import pytest

from support.cli import backport
from support.git import Repo

HEAD = "def admit(request, limit):\n    request['seen'] = True\n    tokens = request['prompt'] + request['output']\n"
TAIL = "    request['queue'].append(tokens)\n    return request['queue']\n"
OTHER = "def describe(request):\n    return sorted(request)\n"
GUARD = "    if tokens >= limit:\n        return None\n"
# The lines between HEAD and TAIL, with the fault and without it.
FIXES = {
    "an insertion": ("", GUARD),
    "a replacement": (GUARD.replace(">=", ">"), GUARD),
    "a deletion": ("    limit = limit + request['output'] + 1\n" + GUARD, GUARD),
}


def indented(text):
    return textwrap.indent(text, "    ")


def disguises(faulty, fixed):
    """Whole modules in which callers get the fault, although the fix's lines are there."""
    good, bad = HEAD + fixed + TAIL, HEAD + faulty + TAIL
    return [
        bad,
        HEAD + f'    """\n{fixed}    """\n' + faulty + TAIL,
        HEAD + textwrap.indent(fixed, "    #") + faulty + TAIL,
        HEAD + "    if False:\n" + indented(fixed) + faulty + TAIL,
        bad + fixed,
        f"{good}\n\n{bad}",
        f"if __name__ == '__main__':\n{indented(good)}else:\n{indented(bad)}",
        f"{good.replace('def admit', 'def admit_checked')}\n\n{bad}",
    ]


HARMLESS = {
    "rename the function": lambda path, text: (path, text.replace("def admit(", "def accept(")),
    "rename the file": lambda path, text: ("engine/admission.py", text),
    "move the file": lambda path, text: (path.replace("engine/", "engine/core/"), text),
    "change the quotes": lambda path, text: (path, text.replace("'", '"')),
    "wrap a line": lambda path, text: (
        path,
        text.replace(".append(tokens)", ".append(\n            tokens,\n        )"),
    ),
    "indent by tabs": lambda path, text: (path, text.replace("    ", "\t")),
    "add a comment": lambda path, text: (path, text.replace("limit:\n", "limit:  # No room.\n")),
    "edit a line beside": lambda path, text: (path, text.replace("] = True", "] = 1")),
    "add a function above": lambda path, text: (path, f"def idle():\n    return 0\n\n\n{text}"),
}


def has_fault(text):
    names = {"__name__": "engine"}
    exec(text, names)
    admit = names.get("admit") or names["accept"]
    return admit({"prompt": 3, "output": 1, "queue": []}, 4) is not None


@pytest.mark.parametrize("seed", range(36))
def test_the_commands_agree_and_never_miss_the_fault(tmp_path, seed):
    chance = random.Random(seed)
    faulty, fixed = list(FIXES.values())[seed % len(FIXES)]
    path = start = "engine/admit.py"
    upstream = Repo(tmp_path / "upstream", {path: f"{HEAD}{faulty}{TAIL}\n\n{OTHER}"})
    fork = upstream.clone(tmp_path / "fork")
    fix = upstream.commit({path: f"{HEAD}{fixed}{TAIL}\n\n{OTHER}"}, "Fix the limit")
    where = ("-C", fork, "--json")
    assert backport("apply", fix, "--from", upstream, "--no-verify", *where).result["status"] == "applied"

    is_disguised = seed // len(FIXES) < 8
    text = disguises(faulty, fixed)[seed // len(FIXES)] if is_disguised else HEAD + fixed + TAIL
    text += f"\n\n{OTHER}"
    edits = chance.sample(sorted(HARMLESS), chance.randint(0, 1) if is_disguised else chance.randint(1, 3))
    for name in edits:
        path, text = HARMLESS[name](path, text)
    fork.commit({start: None, path: text} if path != start else {path: text}, "Later work")
    assert has_fault(text) == is_disguised

    commands = [("status", fix, "--from", upstream), ("status",), ("verify",), ("audit",), ("scan", "--from", upstream)]
    answers = [backport(*words, *where).result["status"] for words in commands]

    assert [answer == "present" for answer in answers] == [not is_disguised] * len(commands), (answers, edits, text)
