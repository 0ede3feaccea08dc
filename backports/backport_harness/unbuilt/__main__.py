"""`python -m backport_harness.unbuilt SPEC.json [ARGUMENT...]` runs pytest on the tree in the current folder."""

from __future__ import annotations

import json
import sys
from pathlib import Path

from backport_harness import unbuilt


def main(spec: str, *arguments: str) -> int:
    unbuilt.install(json.loads(Path(spec).read_text(encoding="utf-8")), Path.cwd())
    import pytest

    code = pytest.main(list(arguments))
    print(*unbuilt.substitutions(), *(f"used the stand-in for {name}" for name in unbuilt.take_uses()), sep="\n")
    return int(code)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
