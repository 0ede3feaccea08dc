"""Finds the later upstream commits that revert a fix, repair it or speak of it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from backport.history.edits import Commit, Edit, edits_of, is_code, squeeze, telling
from backport.history.ledger import Ledger
from backport.history.reader import Reader
from backport.model.fix import Fix
from backport.model.roles import is_product
from backport.result import FollowUp

_MOST_FILES = 200
_MOST_FOLLOW_UPS = 10
# A commit that rewrites a fix's lines and does not call itself a fix is taken for a repair only if it is this small.
_SMALL = 20
_REFERENCE = re.compile(r"(?:(?<![\w/-])[#!]|/(?:pulls?|merge_requests)/)(\d+)\b|\b([0-9a-f]{7,64})\b")
_REVERT = re.compile(r"\brevert", re.IGNORECASE)
_TAG = re.compile(r"\s*(fix(es|ed)?|follow[- ]?up( to| of| for| on)?)\b:?\s", re.IGNORECASE)
_ORDER = {"reverts": 0, "repairs": 1, "mentions": 2}


def follow_ups(fix: Fix, reader: Reader) -> list[FollowUp]:
    """Looks along every branch of upstream that has the fix."""
    recorded = [commit.id for commit in fix.spec.commits if commit.id]
    ids = reader.known(recorded or [fix.spec.origin.commit or ""])
    if not ids:
        return []
    later = reader.commits("--topo-order", "--ancestry-path", "--branches", "--remotes", revisions=[f"^{ids[-1]}"])
    if not later:
        return []
    own = reader.commits("--no-walk", revisions=ids)
    edits = [edit for change in fix.changes for edit in edits_of(change)] or reader.edits(ids)
    ledger = Ledger(reader, [commit.id for commit in later])
    ledger.load([edit.path for edit in edits if is_product(edit.path)][:_MOST_FILES])
    return find_follow_ups(own, edits[:_MOST_FILES], Mentions(later), ledger, fix.spec.origin.pull_request)


class Mentions:
    """Commits by the pull requests and commit ids that their messages name."""

    def __init__(self, commits: Iterable[Commit]) -> None:
        self._index: dict[str, list[tuple[Commit, str, str]]] = {}
        for commit in commits:
            for line in commit.message.splitlines():
                for number, name in _REFERENCE.findall(line):
                    if name or number != str(commit.pull_request):
                        self._index.setdefault(name[:7] or f"#{number}", []).append((commit, line, name))

    def of(self, commit: Commit, pull_request: int | None) -> list[tuple[Commit, str]]:
        """Each with the line that names it."""
        rows = self._index.get(commit.id[:7], []) + self._index.get(f"#{pull_request or commit.pull_request}", [])
        return [(other, line) for other, line, name in rows if commit.id.startswith(name)]


def find_follow_ups(
    own: Sequence[Commit], edits: Sequence[Edit], mentions: Mentions, ledger: Ledger, pull_request: int | None = None
) -> list[FollowUp]:
    """`own` are the fix's commits. If the ledger has them, only what comes after them counts."""
    commit = min((commit.id for commit in own if commit.id in ledger.age), key=ledger.age.__getitem__, default=None)
    age = ledger.age.get(commit or "", len(ledger.commits))
    found = _by_code([edit for edit in edits if is_product(edit.path)], ledger, commit)
    for fixing in own:
        for other, line in mentions.of(fixing, pull_request):
            # A copy of the fix on another branch names it too.
            if ledger.age[other.id] < age and "cherry picked from" not in line and not _is_copy(other, fixing):
                found.append(_by_message(other, line))
    strongest: dict[str, FollowUp] = {}
    for follow_up in sorted(found, key=lambda item: (_ORDER[item.kind], -ledger.age[item.commit])):
        strongest.setdefault(follow_up.commit, follow_up)
    return list(strongest.values())[:_MOST_FOLLOW_UPS]


def _is_copy(commit: Commit, original: Commit) -> bool:
    return commit.subject.startswith(original.subject) and bool(original.subject)


def _by_message(commit: Commit, line: str) -> FollowUp:
    reason = f"its message says: {line.strip()[:200]}"
    if len(_REVERT.findall(line)) == 1 and _REVERT.search(commit.subject):
        return FollowUp(commit=commit.id, subject=commit.title, kind="reverts", reason=reason)
    repairs = _TAG.match(line) or (line.strip() == commit.subject and commit.says_fix)
    return FollowUp(commit=commit.id, subject=commit.title, kind="repairs" if repairs else "mentions", reason=reason)


def _by_code(edits: Sequence[Edit], ledger: Ledger, commit: str | None) -> list[FollowUp]:
    undone: Counter[Commit] = Counter()
    touched: dict[Commit, str] = {}
    for edit in edits:
        written = {line for line in telling(_code(edit)) if edit.balance[line] > 0}
        waiting = {line: count for line, count in edit.balance.items() if count}
        for later in ledger.after(edit.path, commit):
            if not waiting:
                break
            if _rewrites(later, written, edit):
                touched.setdefault(later.commit, edit.path)
            for line in [line for line, count in waiting.items() if later.balance[line] * count < 0]:
                undone[later.commit] += waiting.pop(line) == -later.balance[line] and _is_lost(line, later)
                written.discard(line)

    lines = sum(count != 0 for edit in edits for count in edit.balance.values())
    found = []
    for other in {*touched, *undone}:
        if lines and undone[other] == lines and _size(ledger.whole(other.id)) <= lines:
            reason = "it undoes every line of the fix"
            found.append(FollowUp(commit=other.id, subject=other.title, kind="reverts", reason=reason))
        elif other in touched and (other.says_fix or 0 < _size(ledger.whole(other.id)) <= _SMALL):
            reason = f"it changes lines that the fix added to {touched[other]}"
            found.append(FollowUp(commit=other.id, subject=other.title, kind="repairs", reason=reason))
    return found


def _code(edit: Edit) -> list[bytes]:
    return [line for block in edit.blocks for line in block.added if is_code(line)]


def _is_lost(line: bytes, edit: Edit) -> bool:
    """Whether an edit did more to a line than wrap it differently."""
    return line not in (edit.added_text if edit.balance[line] < 0 else edit.removed_text)


def _rewrites(later: Edit, written: set[bytes], fix: Edit) -> bool:
    """Whether an edit replaces one of these lines, or adds code between two of them."""
    for block in later.blocks:
        added = squeeze(b"".join(block.added))
        if added == squeeze(b"".join(block.removed)):
            continue
        around = telling([*block.above[-1:], *block.below[:1]])
        for line in telling(block.removed):
            # A short line such as `return None` is the fix's only if a neighbour is the same too.
            is_same = len(line) >= 16 or any(other in squeeze(fix.text) for other in around) or not around
            if line in written and later.balance[line] < 0 and is_same:
                return True
        if len(around) == 2 and written.issuperset(around) and any(map(is_code, block.added)):
            return True
    return False


def _size(edits: Sequence[Edit]) -> int:
    return sum(count != 0 for edit in edits if is_product(edit.path) for count in edit.balance.values())
