"""Seeded programs, fixes and drift. Each is an operation on a model, so a fix and a drift can be made in any order."""

import ast
import copy
import random
import re
from dataclasses import dataclass, field

LOCALS = ["rows", "width", "scale", "offset", "total", "limit"]
CALLS = ["gather", "clamp", "reduce", "pad", "align"]


@dataclass
class Line:
    """`target = call(arguments)`, or with a body `if call(arguments)`. `number` tells equal lines apart."""

    number: int
    target: str
    call: str
    arguments: list
    body: list = field(default_factory=list)


@dataclass
class Program:
    functions: dict
    imports: list
    names: dict = field(default_factory=dict)
    indent: str = "    "
    quote: str = '"'
    wrapped: bool = False
    ending: str = "\n"

    def blocks(self):
        pending = list(self.functions.values())
        while pending:
            yield (block := pending.pop(0))
            pending += [line.body for line in block if line.body]

    def find(self, number):
        return next((block, at) for block in self.blocks() for at, line in enumerate(block) if line.number == number)


def program(seed):
    """Lines repeat, and one function is nearly the twin of another, so that a careless merge takes the wrong place."""
    rng, numbers, made = random.Random(seed), iter(range(1000)), []

    def line(depth):
        if made and rng.random() < 0.15:
            other = rng.choice(made)
            return Line(next(numbers), other.target, other.call, other.arguments[:])
        arguments = [*rng.sample(LOCALS, 2), rng.choice([str(rng.randrange(64)), f"'tag{rng.randrange(9)}'"])]
        made.append(new := Line(next(numbers), rng.choice(LOCALS), rng.choice(CALLS), arguments))
        if depth < 2 and rng.random() < 0.2:
            new.body = [line(depth + 1) for _ in range(rng.randint(2, 3))]
        return new

    functions = {f"stage_{name}": [line(0) for _ in range(rng.randint(4, 7))] for name in ("load", "mix", "store")}
    result = Program(functions, ["alpha", "kappa", "omega"])
    twin = Program({"stage_twin": copy.deepcopy(functions["stage_mix"])}, [])
    for block in twin.blocks():
        for one in block:
            one.number = next(numbers)
    twin.functions["stage_twin"][-1].arguments[-1] = "777"
    result.functions |= twin.functions
    return result


def pick(rng, base):
    return rng.choice([line.number for block in base.blocks() for line in block if not line.body])


def _at(number, change):
    def operation(model):
        change(*model.find(number))

    return operation


def fix(seed, base):
    rng = random.Random(f"fix {seed}")

    def wrap(block, at):
        block[at] = Line(2001, "", "is_ready", ["rows", "limit"], [block[at]])

    def add_function(model):
        model.imports = sorted([*model.imports, "gamma"])
        model.functions["stage_check"] = [Line(2002, "total", "verify", ["rows", "width", "5"])]

    number = pick(rng, base)
    kinds = [
        _at(number, lambda block, at: block[at].arguments.__setitem__(2, "4096")),
        _at(number, lambda block, at: block[at].arguments.append("limit + 1")),
        _at(number, lambda block, at: block.insert(at, Line(2000, "rows", "sanitize", ["rows", "width", "0"]))),
        _at(number, lambda block, at: block.insert(at + 1, Line(2000, "total", "recount", ["total", "scale", "1"]))),
        _at(number, lambda block, at: block.pop(at)),
        _at(number, wrap),
        add_function,
    ]
    return rng.choice(kinds)


def drift(seed, base):
    """One to three of: reformat, rename, move, and edits that have nothing to do with the fix."""
    rng = random.Random(f"drift {seed}")
    style = {"indent": rng.choice(["  ", "    ", "\t"]), "quote": rng.choice("'\""), "wrapped": rng.random() < 0.6}
    style["ending"] = rng.choice(["\n", "\n", "\r\n"])
    renamed, moved, edited, followed = (
        rng.choice([*LOCALS, *base.functions]),
        rng.choice(list(base.functions)),
        pick(rng, base),
        pick(rng, base),
    )

    def reformat(model):
        vars(model).update(style)

    def rename(model):
        model.names[renamed] = f"fork_{renamed}"

    def move(model):
        model.functions = {moved: model.functions.pop(moved), **model.functions}

    def add_import(model):
        model.imports = sorted([*model.imports, "delta"])

    edit = _at(edited, lambda block, at: setattr(block[at], "call", "fast_" + block[at].call))
    insert = _at(followed, lambda block, at: block.insert(at + 1, Line(3000, "offset", "trace", ["offset", "9"])))
    return rng.sample([reformat, rename, move, add_import, edit, insert], rng.randint(1, 3))


def after(model, *operations):
    model = copy.deepcopy(model)
    for operation in operations:
        operation(model)
    return model


def render(model, path):
    python = path.endswith(".py")
    unit, opens, ends = model.indent, ":" if python else " {", "" if python else ";"

    def lines(block, depth):
        margin = unit * depth
        for line in block:
            arguments = [one.replace("'", model.quote if python else '"') for one in line.arguments]
            if model.wrapped:
                inside = f",\n{margin}{unit}".join(arguments)
                call = f"{line.call}(\n{margin}{unit}{inside}{',' * python}\n{margin})"
            else:
                call = f"{line.call}({', '.join(arguments)})"
            if line.body:
                yield f"{margin}if {call if python else f'({call})'}{opens}"
                yield from lines(line.body, depth + 1)
                yield from [] if python else [margin + "}"]
            else:
                yield f"{margin}{line.target} = {call}{ends}"

    text = [f"import {name}" if python else f"#include <{name}.h>" for name in model.imports]
    kernel = "__global__ " if path.endswith(".cu") else ""
    for name, block in model.functions.items():
        head = f"def {name}({', '.join(LOCALS)}):" if python else f"{kernel}int {name}(int {', int '.join(LOCALS)}) {{"
        text += ["", head, *lines(block, 1), f"{unit}return total{ends}", *([] if python else ["}"])]
    whole = re.sub(r"\w+", lambda word: model.names.get(word[0], word[0]), "\n".join(text) + "\n")
    return whole.replace("\n", model.ending).encode()


def meaning(data, path):
    """Read without the product: Python's own syntax tree, or C's tokens."""
    if path.endswith(".py"):
        return ast.dump(ast.parse(data))
    return re.findall(rb'"[^"]*"|\w+|\S', data)
