"""Compares the patch reader with `git apply --numstat` on a repository's commits.

    python benchmarks/patch_agreement.py CLONE [--commits 1500] [--revision HEAD]

Each commit is read as a mail, as `git show` prints it, and as a diff without prefixes or context. The author, date
and message of the first two must be the commit's own.
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from datetime import datetime
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from backport.errors import InputError
from backport.patch.patchfile import read_patch
from support.patches import binary_paths, git_numstat, git_output, our_numstat

FORMS = {
    "format-patch": ("format-patch", "-1", "--stdout"),
    "show": ("show", "--binary"),
    "bare diff": ("show", "--binary", "--format=", "--no-prefix", "-U0"),
}


def compare(clone: Path, commit: str) -> dict[str, str]:
    reference = git_output(clone, "show", "--binary", "--format=", commit)
    if not reference.strip():
        return {}
    expected, binary = git_numstat(clone, reference), binary_paths(clone, reference)
    described = git_output(clone, "show", "-s", "--format=%an <%ae>%n%aI%n%B", commit).decode(errors="replace")
    author, date, message = described.split("\n", 2)
    verdicts = {}
    for form, command in FORMS.items():
        patch = git_output(clone, "-c", "log.mailmap=false", *command, commit)
        try:
            changes = read_patch(patch, commit)
        except InputError as error:
            verdicts[form] = "refused: a submodule" if "submodule" in error.message else f"refused: {error}"
            continue
        # Without context git may choose other lines, so that form is counted by git as well.
        counts = git_numstat(clone, _with_prefixes(clone, commit)) if form == "bare diff" else expected
        first = changes[0]
        if our_numstat(changes, binary) != counts:
            verdicts[form] = "other counts"
        elif form != "bare diff" and (first.author, first.message.split()) != (author, message.split()):
            verdicts[form] = "other author or message"
        elif form != "bare diff" and first.date != datetime.fromisoformat(date.replace("Z", "+00:00")).isoformat():
            verdicts[form] = "other date"
        else:
            verdicts[form] = "agrees"
    return verdicts


def _with_prefixes(clone: Path, commit: str) -> bytes:
    return bytes(git_output(clone, "show", "--binary", "--format=", "-U0", commit))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--commits", type=int, default=1500)
    parser.add_argument("--revision", default="HEAD")
    options = parser.parse_args()

    listing = git_output(options.clone, "rev-list", "--no-merges", "--min-parents=1", options.revision, "--", ".")
    history = listing.decode().split()
    totals: Counter[tuple[str, str]] = Counter()
    for commit in history[:: max(len(history) // options.commits, 1)][: options.commits]:
        for form, verdict in compare(options.clone, commit).items():
            totals[form, verdict] += 1
            if verdict != "agrees":
                print(commit, form, verdict, file=sys.stderr)
    for (form, verdict), count in sorted(totals.items()):
        print(f"{form:14}{count:6}  {verdict}")
    return any(verdict not in ("agrees", "refused: a submodule") for _, verdict in totals)


if __name__ == "__main__":
    sys.exit(main())
