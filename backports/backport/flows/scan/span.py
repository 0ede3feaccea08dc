"""Which of upstream's commits a scan looks at."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timezone

from msgspec import Struct

from backport.errors import InputError
from backport.flows.workspace import Workspace
from backport.history.edits import Commit
from backport.history.lineage import Contents, Stretch, likeness, shared_commits, stretch, upstream_tip
from backport.history.reader import Reader
from backport.model.selection import Selection
from backport.read.trees import GitTree

# A fork is taken for a commit's descendant by content only if it has this share of that commit's source unchanged.
_LEAST_LIKENESS = 0.1


class Span(Struct, frozen=True):
    """`lacking` is all the history that the fork lacks, and `commits` the part that was asked for, oldest first."""

    tip: str
    lacking: Stretch
    commits: list[Commit]
    fork_point: str | None
    found_by: str


def find_span(workspace: Workspace, reader: Reader, since: str | None, until: str | None) -> Span:
    tip = _commit(reader, until) if until else upstream_tip(reader, workspace.target)
    if tip is None:
        raise InputError("upstream's newest commit is not known", hint="Name it with --to REV.")
    start = _start(reader, since) if since else None
    shared, found_by = shared_commits(reader, workspace.target), "shared history"
    lacking = stretch(reader, tip, shared)
    points = lacking.fork_points or ([] if lacking.commits else [tip])
    if not points:
        points, found_by = _by_content(workspace, reader, tip), "the content of its files"
        if not points and start is None:
            hint = " ".join(["Say where to start with --since DATE or --since REV.", *reader.gaps])
            raise InputError("the fork shares no history with upstream, and too few of its files", hint=hint)
        lacking = stretch(reader, tip, points)

    wanted = set(lacking.commits)
    if isinstance(start, str):
        wanted = set(stretch(reader, tip, [start]).commits)
    elif start:
        wanted = set(reader.lines("rev-list", f"--since={start.isoformat()}", tip))
    if not wanted.issubset(lacking.commits) and found_by != "shared history":
        # The user knows of an earlier start than the files suggest.
        older = [commit for commit in reader.lines("rev-list", "--topo-order", tip) if commit in wanted]
        lacking = Stretch(list(dict.fromkeys([*lacking.commits, *older])), lacking.fork_points)
    ids = [commit for commit in reversed(lacking.commits) if commit in wanted]
    commits = reader.commits("--no-walk=unsorted", "--no-merges", revisions=ids) if ids else []
    return Span(tip, lacking, commits, next(iter(points), None), found_by if points else "nothing")


def chosen(commits: Sequence[Commit], subjects: Sequence[str]) -> list[Commit]:
    """Those whose subject has one of these texts in any letter case, or by default those that call themselves fixes."""
    if not subjects:
        return [commit for commit in commits if commit.says_fix]
    return [commit for commit in commits if any(text.casefold() in commit.subject.casefold() for text in subjects)]


def touching(commits: list[Commit], selection: Selection, reader: Reader) -> list[Commit]:
    if not commits or selection == Selection():
        return commits
    listing = ("diff-tree", "--stdin", "--always", "--root", "-r", "-z", "--raw", "--no-renames")
    words = iter(reader.run(*listing, stdin=(commit.id for commit in commits)).out.decode(errors="replace").split("\0"))
    found, current = set(), ""
    for word in words:
        if not word.startswith(":"):
            current = word
        elif selection.takes(next(words)):
            found.add(current)
    return [commit for commit in commits if commit.id in found]


def _commit(reader: Reader, name: str) -> str:
    if commit := reader.git.find_commit(name):
        return commit
    hint = "Check the name, and fetch upstream. A date is written as 2026-02-01."
    raise InputError(f"upstream has no commit `{name}`", where=str(reader.git.folder), hint=hint)


def _start(reader: Reader, since: str) -> str | datetime:
    """Git would take any word for a date, and a day for its current hour. Here a day starts at midnight UTC."""
    if re.match(r"\d{4}-\d\d-\d\d", since):
        with suppress(ValueError):
            moment = datetime.fromisoformat(since.replace("Z", "+00:00"))
            return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)
    return _commit(reader, since)


def _by_content(workspace: Workspace, reader: Reader, tip: str) -> list[str]:
    """The commit of which the fork has the most files. Among equals the oldest, so that no fix is passed over."""
    contents = Contents(workspace.tree, workspace.adapter)
    best = max(reversed(likeness(reader, contents, tip, ())), key=lambda row: row[1])[0]
    entries = GitTree(reader.git, best).entries
    same = sum(contents.has(path, entry.blob) for path, entry in entries.items())
    return [best] if same and same >= _LEAST_LIKENESS * min(len(entries), len(workspace.tree.paths())) else []
