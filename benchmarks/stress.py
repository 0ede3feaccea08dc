"""The long forms of two tests.

python benchmarks/stress.py fuzz [--minutes 20] [--seed N]     the patch reader and structural patterns
python benchmarks/stress.py kills [--times 200] [--seed N]     a 300-file apply, killed while it writes
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.fuzz import fuzz_patches, fuzz_patterns
from support.kills import Scene


def fuzz(minutes: float, seed: int) -> None:
    for generator in (fuzz_patches, fuzz_patterns):
        deadline, taken = time.monotonic() + minutes * 30, Counter[bool]()
        for outcome in generator(seed):
            taken[outcome] += 1
            if time.monotonic() > deadline:
                break
        print(f"{generator.__name__}: {taken[True]:,} taken, {taken[False]:,} refused, no crash", flush=True)


def kills(times: int, seed: int) -> None:
    for in_git, share in ((True, times - times // 4), (False, times // 4)):
        with tempfile.TemporaryDirectory() as folder:
            outcomes = Counter(Scene.create(Path(folder), 300, in_git).kill_at_random(share, seed))
        print(f"{'checkout' if in_git else 'plain folder'}: {dict(outcomes)}, nothing lost", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["fuzz", "kills"])
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--times", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.what == "fuzz":
        fuzz(options.minutes, options.seed)
    else:
        kills(options.times, options.seed)


if __name__ == "__main__":
    main()
