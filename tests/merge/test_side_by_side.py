"""What both sides add at one place stands side by side only if its order cannot matter."""

import pytest

from support.merges import assert_lands, assert_stops

PYTHON = "class Pump:\n    def __init__(self, tank):\n        self.tank = tank\n{}        self.start()\n".format
FIELDS = "class Pump:\n    tank: Tank\n{}\n    def start(self):\n        pass\n".format
STRUCT = "struct Pump {{\n  int litres;\n{}  bool primed;\n}};\n".format
BRANCHES = "def rate(pump):\n    if pump.kind == HAND:\n        return 1\n{}    else:\n        return 0\n".format
C_BRANCHES = (
    "int rate(int kind) {{\n  if (kind == HAND) {{\n    return 1;\n{}  }} else {{\n    return 0;\n  }}\n}}\n".format
)

INDEPENDENT = {
    "attributes": (PYTHON, "        self.limit = tank.size\n", "        self.strokes = 0\n"),
    "a call on other things": (PYTHON, "        self.lock = threading.Lock()\n", "        self.strokes = 0\n"),
    "fields": (FIELDS, "    limit: int = 3\n", "    name: str = ''\n"),
    "members": (STRUCT, "  float pressure;\n", "  Valve* valve;\n"),
    "other values": (
        BRANCHES,
        "    elif pump.kind == WIND:\n        return 2\n",
        "    elif pump.kind == SUN:\n        return 3\n",
    ),
    "other values in C": (
        C_BRANCHES,
        "  } else if (kind == WIND) {\n    return 2;\n",
        "  } else if (kind == SUN) {\n    return 3;\n",
    ),
}
DEPENDENT = {
    "one attribute": (PYTHON, "        self.limit = tank.size\n", "        self.limit = None\n"),
    "one reads the other": (PYTHON, "        self.tank.level = 0\n", "        self.spare = self.tank\n"),
    "one object is called": (PYTHON, "        self.first = tank.take()\n", "        self.left = tank.level\n"),
    "a method may read it": (PYTHON, "        self.limit = self.measure()\n", "        self.strokes = 0\n"),
    "a call for its effect": (PYTHON, "        barrier()\n", "        self.strokes = 0\n"),
    "an exit": (PYTHON, "        if tank is None:\n            return\n", "        self.strokes = 0\n"),
    "a field without a default": (FIELDS, "    limit: int\n", "    name: str = ''\n"),
    "one number": (FIELDS, "    WIND = 3\n", "    SOLAR_PANEL = 3\n"),
    "one member": (STRUCT, "  float pressure;\n", "  unsigned long pressure;\n"),
    "both may hold": (
        BRANCHES,
        "    elif pump.age > 9:\n        return 2\n",
        "    elif pump.is_dry:\n        return 3\n",
    ),
    "other subjects": (BRANCHES, "    elif wind == ON:\n        return 2\n", "    elif sun == ON:\n        return 3\n"),
}


def path_for(text):
    return "pump.cpp" if text in (STRUCT, C_BRANCHES) else "pump.py"


@pytest.mark.parametrize(("text", "theirs", "ours"), INDEPENDENT.values(), ids=INDEPENDENT)
def test_upstreams_lines_follow_the_forks(text, theirs, ours):
    assert_lands(text(""), text(theirs), text(ours), text(ours + theirs), "side-by-side", path_for(text))


@pytest.mark.parametrize(("text", "theirs", "ours"), DEPENDENT.values(), ids=DEPENDENT)
def test_it_stops_where_order_may_matter(text, theirs, ours):
    assert_stops(text(""), text(theirs), text(ours), "same place", path_for(text))
