"""Copied as `sitecustomize.py` onto the PYTHONPATH of the processes that tests start, beside their `order.json`."""

import importlib
import json
import sys
from pathlib import Path


def _start() -> None:
    folder = Path(__file__).parent
    order = json.loads((folder / "order.json").read_text(encoding="utf-8"))
    sys.path.insert(0, order["harness"])
    from backport_harness.unbuilt import apply

    sys.path[:] = [entry for entry in sys.path[1:] if Path(entry) != folder]
    apply(order["spec"], Path(order["root"]), folder)

    # The interpreter's own sitecustomize, which this one hides, still has to run.
    this = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
        sys.modules[__name__] = this


if __name__ == "sitecustomize":
    _start()
