"""Names for where a fix came from, and for who wrote it."""

from __future__ import annotations

import re
from pathlib import Path
from urllib.parse import urlsplit

from backport.formats.patchset import Commit
from backport.formats.record import RecordedOrigin
from backport.model.fix import Fix

_SCP_STYLE = re.compile(r"(?:[^@/\s]+@)?([\w-]+(?:\.[\w-]+)+):(?!//)/?(\S+)")
_SLUG = re.compile(r"[A-Za-z0-9][\w-]*/[\w.-]+")
_CO_AUTHOR = re.compile(r"^co-authored-by:[ \t]*(\S.*?)\s*$", re.IGNORECASE | re.MULTILINE)
_BARE_NUMBER = re.compile(r"(?<![\w/&#`])#(\d+)\b")


def public_url(location: str | None) -> str | None:
    """A repository's address without credentials. None for a path on this machine."""
    if not location:
        return None
    if found := _SCP_STYLE.fullmatch(location):
        location = f"ssh://{found[1]}/{found[2]}"
    try:
        parts = urlsplit(location)
    except ValueError:
        return None
    if parts.scheme not in ("http", "https", "ssh", "git") or not parts.hostname:
        return None
    scheme = "https" if parts.hostname == "github.com" else parts.scheme
    return f"{scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/').removesuffix('.git')}"


def commits_of(fix: Fix) -> list[Commit]:
    """The upstream commits behind a recorded diff, oldest first."""
    if fix.spec.commits:
        return list(fix.spec.commits)
    described = [change for change in fix.changes if change.message or change.author or change.commit]
    return [Commit(id=one.commit, author=one.author, date=one.date, message=one.message) for one in described]


def origin_of(fix: Fix) -> RecordedOrigin:
    stated, commits = fix.spec.origin, commits_of(fix)
    author = stated.author or next((commit.author for commit in commits if commit.author), None)
    others = [name for commit in commits for name in (commit.author, *_CO_AUTHOR.findall(commit.message)) if name]
    is_slug = stated.repository and _SLUG.fullmatch(stated.repository) and not Path(stated.repository).exists()
    return RecordedOrigin(
        repository=stated.repository if is_slug else public_url(stated.repository),
        pull_request=stated.pull_request,
        commit=stated.commit or (commits[-1].id if commits else None),
        author=author,
        date=stated.date or (commits[0].date if commits else None),
        url=stated.url if public_url(stated.url) else None,
        commits=tuple(commit.id for commit in commits if commit.id),
        co_authors=tuple(name for name in dict.fromkeys(others) if name != author),
    )


def slug(origin: RecordedOrigin) -> str | None:
    """`owner/repo`, where the repository's address has that shape."""
    found = _SLUG.fullmatch(re.sub(r"^\w+://[^/]+/", "", origin.repository or ""))
    return found[0] if found else None


def reference(origin: RecordedOrigin) -> str | None:
    """The shortest name that still points at upstream when it is read in a fork."""
    project = slug(origin) or origin.repository
    if project and origin.pull_request:
        return f"{project}#{origin.pull_request}"
    if origin.commit:
        return f"{project}@{origin.commit}" if project else origin.commit
    return origin.url or project


def credit(origin: RecordedOrigin) -> str:
    return " by ".join(filter(None, (reference(origin), origin.author)))


def link(origin: RecordedOrigin) -> str | None:
    """A web page about the fix, if one is known."""
    if origin.url and origin.url.startswith(("https://", "http://")):
        return origin.url
    if (origin.repository or "").startswith("https://github.com/"):
        if origin.pull_request:
            return f"{origin.repository}/pull/{origin.pull_request}"
        if origin.commit:
            return f"{origin.repository}/commit/{origin.commit}"
    return None


def qualify_numbers(text: str, origin: RecordedOrigin) -> str:
    """`#12` as `owner/repo#12`. In a fork, the bare number would link to the fork's own issue, and might close it."""
    project = slug(origin)
    return _BARE_NUMBER.sub(lambda found: f"{project}#{found[1]}", text) if project else text
