"""Names for where a fix came from, and for who wrote it."""

from __future__ import annotations

import re
from pathlib import Path

from backport.formats.patchset import Commit
from backport.formats.record import RecordedOrigin
from backport.model.fix import Fix
from backport.model.harmless import harmless
from backport.model.references import Repository, parse_reference, parse_repository, project_of

_CO_AUTHOR = re.compile(r"^co-authored-by:[ \t]*(\S.*?)\s*$", re.IGNORECASE | re.MULTILINE)


def public_url(location: str | None) -> str | None:
    """A repository's address without credentials. None for a path on this machine."""
    repository = parse_repository(location)
    return repository.url if repository else None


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
    name = stated.repository
    is_project_name = name and project_of(name) == name and not Path(name).exists()
    return RecordedOrigin(
        repository=name if is_project_name else public_url(name),
        pull_request=stated.pull_request,
        commit=stated.commit or (commits[-1].id if commits else None),
        author=author,
        date=stated.date or (commits[0].date if commits else None),
        url=stated.url if public_url(stated.url) else None,
        commits=tuple(commit.id for commit in commits if commit.id),
        co_authors=tuple(name for name in dict.fromkeys(others) if name != author),
    )


def repository_of(origin: RecordedOrigin) -> Repository | None:
    """Upstream's address. Where the origin gives only `owner/name`, the host is that of its page."""
    if stated := parse_repository(origin.repository):
        return stated
    page = parse_reference(origin.url or "")
    found = page.repository if page else parse_repository(origin.url)
    if found and origin.repository:
        return found if found.path.lower() == origin.repository.lower() else None
    return found if page else None


def reference(origin: RecordedOrigin) -> str | None:
    """The shortest name that still points at upstream when it is read in a fork."""
    project = project_of(origin.repository) or origin.repository
    if project and origin.pull_request:
        page = parse_reference(link(origin) or "")
        return f"{project}{'!' if page and page.forge == 'gitlab' else '#'}{origin.pull_request}"
    if origin.commit:
        return f"{project}@{origin.commit}" if project else origin.commit
    return origin.url or project


def credit(origin: RecordedOrigin) -> str:
    return " by ".join(filter(None, (reference(origin), origin.author)))


def link(origin: RecordedOrigin) -> str | None:
    """A web page about the fix, if one is known."""
    if origin.url and origin.url.startswith(("https://", "http://")):
        return origin.url
    repository = parse_repository(origin.repository)
    if repository and repository.forge and (origin.pull_request or origin.commit):
        return repository.page(repository.forge, origin.pull_request, origin.commit)
    return None


def upstream_text(text: str, origin: RecordedOrigin) -> str:
    """Words of this origin, as they may stand in a commit or a description in the fork."""
    return harmless(text, project_of(origin.repository))
