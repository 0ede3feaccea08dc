"""The rows of speed.py for `backport scan`, beside a shell loop of `git cherry-pick --no-commit` and reset."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from unittest import mock

from measure import BACKPORT, Row, borrow, git, measure

LOOP = 'for commit; do git cherry-pick --no-commit "$commit"; git reset -q --hard; done'


def twice(folder: Path, clone: Path, fork: str, tip: str, subject: str) -> list[Row]:
    """With an empty cache, and again. How many fixes have each status goes to standard error."""
    repo = borrow(clone, folder / "fork")
    git(repo, "checkout", "-qb", "fork", git(clone, "rev-parse", fork))
    git(repo, "branch", "upstream", git(clone, "rev-parse", tip))
    scan = [BACKPORT, "scan", "--from", ".", "--subject", subject, "--json"]
    with mock.patch.dict(os.environ, BACKPORT_CACHE=str(folder / "cache")):
        first, again = (measure(*scan, cwd=repo, whole_tree=True) for _ in range(2))
        entries = json.loads(subprocess.run(scan, cwd=repo, check=True, capture_output=True).stdout)["results"]
    print("scan:", dict(Counter(entry["status"] for entry in entries).most_common()), file=sys.stderr)
    loop = measure("sh", "-c", LOOP, "sh", *(entry["upstream"] for entry in entries), cwd=repo)
    return [
        Row(f"A first `scan` of {len(entries)} fixes", first, "A loop of `git cherry-pick` and reset", loop),
        Row("The same `scan` again", again, "The same loop", loop),
    ]
