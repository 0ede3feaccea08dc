"""Makes a fix of changes that no patch set describes."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from typing import Literal

from backport.formats.patchset import Commit, Origin, PatchSet
from backport.formats.regression import Regression
from backport.model.change import Change
from backport.model.fix import Fix
from backport.model.references import parse_repository, project_of, pull_request_of
from backport.model.roles import is_pytest_file
from backport.model.values import replace

DIFF = "change.patch"
_ADVISORY = re.compile(r"\b(?:CVE-\d{4}-\d{4,}|GHSA(?:-[2-9cfghjmpqrvwx]{4}){3})\b")


def subject_of(message: str) -> str:
    return message.strip().partition("\n")[0].strip()


def fix_from_changes(
    changes: Sequence[Change],
    label: str,
    source: Literal["patch-file", "commit"] = "patch-file",
    *,
    commits: Sequence[Commit] = (),
    origin: Origin = Origin(),  # noqa: B008
    left_out: Sequence[str] = (),
) -> Fix:
    """`commits` default to what the changes say of themselves, and fill in what `origin` lacks."""
    described = (change for change in changes if change.message or change.author or change.commit)
    commits = commits or [Commit(id=c.commit, author=c.author, date=c.date, message=c.message) for c in described]
    first, last = (commits[0], commits[-1]) if commits else (Commit(), Commit())
    page = parse_repository(origin.url)
    landed_by = pull_request_of(last.message, project_of(origin.repository), page.forge if page else None)
    origin = replace(
        origin,
        pull_request=origin.pull_request or (landed_by.number if landed_by else None),
        commit=origin.commit or last.id,
        author=origin.author or first.author,
        date=origin.date or last.date,
    )
    paths = (file.new_path for change in changes for file in change.files)
    tests = tuple(dict.fromkeys(path for path in paths if path and is_pytest_file(path)))
    spec = PatchSet(
        format=1,
        name=re.sub(r"[^A-Za-z0-9._-]+", "-", label.rpartition("/")[2]).strip("._-")[:100] or "patch",
        version=1,
        title=subject_of(first.message) or label,
        origin=origin,
        advisories=tuple(dict.fromkeys(name for commit in commits for name in _ADVISORY.findall(commit.message))),
        diffs=(DIFF,),
        commits=tuple(commits),
        left_out=tuple(left_out),
        regression=Regression(kind="pytest", tests=tests, from_upstream=True) if tests else None,
    )
    return Fix(label, source, spec, content_digest(changes), tuple(changes))


def content_digest(changes: Sequence[Change]) -> str:
    """The SHA-256 of what the changes do to files, whatever their messages say."""
    digest = hashlib.sha256()
    for file in (file for change in changes for file in change.files):
        lines = b"".join(b"@%d\n%b" % (h.old_start, b"".join(t.encode() + s for t, s in h.lines)) for h in file.hunks)
        head = ascii((file.old_path, file.new_path, file.old_mode, file.new_mode, file.is_copy)).encode()
        for part in (head, *((file.old or b"", file.new or b"") if file.has_images else (lines,))):
            digest.update(b"%d\n%b" % (len(part), part))
    return digest.hexdigest()
