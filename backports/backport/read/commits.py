"""Upstream commits as changes. They are read from trees, since `format-patch` misreads merges and shallow history."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from backport.errors import EnvironmentFault, InputError
from backport.formats.patchset import Commit, Origin
from backport.model.change import Change, FileChange
from backport.model.fix import Fix
from backport.model.references import parse_repository, project_of, pull_request_of
from backport.model.tree import EXECUTABLE, REGULAR, SYMLINK
from backport.model.values import replace
from backport.read.fixes import fix_from_changes, subject_of
from backport.read.revisions import Revision, resolve
from backport.read.trees import GitTree
from backport.read.upstream import upstream_remote
from backport.system.blobs import blobs_of
from backport.system.git import Git

Keep = Callable[[str], bool]
_SUBMODULE = 0o160000
_RAW_DIFF = ("diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--ignore-submodules=none")
_RENAMES = ("-M", "-l2000")
_AUTHOR = re.compile(r"^author (.*>) (-?\d+) ([+-])(\d\d)(\d\d)$", re.MULTILINE)


class ChangedFile(NamedTuple):
    old_path: str | None
    new_path: str | None
    old_mode: int
    new_mode: int
    old_blob: str
    new_blob: str

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""


def fix_of_commit(git: Git, commit: str, keep: Keep | None = None, changed: list[ChangedFile] | None = None) -> Fix:
    """What a commit, given by its full id, changed against its first parent. Its repository is not looked up.

    `changed` is its entry in `changed_files`, if that was asked already.
    """
    tree = GitTree(git, commit)
    described, parents = _describe(git, [commit])[0]
    files, left_out = _files(git, changed or _changed(git, parents[0] if parents else None, commit), commit, keep)
    change = Change(files, described.message, described.author, described.date, commit, tree=tree)
    return fix_from_changes([change], commit[:12], "commit", left_out=left_out)


def fix_from_git(git: Git, revision: str, keep: Keep | None = None, repository: str | None = None) -> Fix:
    """A range, a merge or a pull request becomes its net change, with all its commits listed oldest first."""
    return fix_from_revision(git, resolve(git, revision, repository), keep, repository)


def fix_from_revision(git: Git, found: Revision, keep: Keep | None = None, repository: str | None = None) -> Fix:
    tree = GitTree(git, found.tip)
    tip, parents = _describe(git, [found.tip])[0]
    base = found.base or (parents[0] if parents else None)
    files, left_out = _files(git, _changed(git, base, found.tip), found.tip, keep)
    commits = [tip]
    if found.base or len(parents) > 1:
        ids = git.text("rev-list", "--reverse", "--topo-order", "--no-merges", f"{base}..{found.tip}").split()
        commits = [commit for commit, _ in _describe(git, ids)] + ([] if found.base else [tip])

    origin = _origin(git, found, commits[-1].message if commits else "", repository)
    label = f"{found.base[:12]}..{found.tip[:12]}" if found.base else found.tip[:12]
    change = Change(files, tip.message, tip.author, tip.date, found.tip, tree=tree)
    fix = fix_from_changes([change], label, "commit", commits=commits, origin=origin, left_out=left_out)
    title = subject_of(tip.message) if len(commits) > 2 and not found.base else fix.spec.title
    return replace(fix, spec=replace(fix.spec, title=title))


def _origin(git: Git, found: Revision, message: str, repository: str | None) -> Origin:
    """Its URL is the fix's own page where the kind of forge is known, and else the repository's."""
    remote = None if repository else upstream_remote(git)
    address = parse_repository(repository or (remote[1] if remote else None))
    if found.repository and (not address or address.is_same(found.repository)):
        address = found.repository  # An SSH remote does not show the web server's scheme and port.
    name = address.path if address else repository
    landed_by = (
        None if found.pull_request else pull_request_of(message, project_of(name), address.forge if address else None)
    )
    number = landed_by.number if landed_by else found.pull_request
    origin = Origin(repository=name, pull_request=number, commit=found.tip)
    if not address:
        return origin
    forge = address.forge or found.forge or (landed_by.forge if landed_by else None)
    return replace(origin, url=address.page(forge, number, found.tip) if forge else address.web_url)


def _describe(git: Git, ids: Sequence[str]) -> list[tuple[Commit, list[str]]]:
    """From the raw objects, which name their parents even at a shallow clone's boundary."""
    described, blobs = [], blobs_of(git)
    for commit in ids:
        try:
            raw = blobs.read(commit, commit)
        except EnvironmentFault as error:
            hint = "Fetch upstream's history."
            raise InputError(f"lacks the commit {commit}", where=str(git.folder), hint=hint) from error
        head, _, message = _decode(raw).partition("\n\n")
        author = _AUTHOR.search(head)
        entry = Commit(id=commit, author=author[1] if author else None, date=author and _date(author), message=message)
        described.append((entry, re.findall(r"^parent (\w+)$", head, re.MULTILINE)))
    return described


def _decode(raw: bytes) -> str:
    declared = re.search(rb"^encoding (\S+)$", raw.partition(b"\n\n")[0], re.MULTILINE)
    try:
        return raw.decode(codecs.lookup(declared[1].decode()).name if declared else "utf-8")
    except (LookupError, UnicodeError):
        return raw.decode("latin-1")


def _date(author: re.Match[str]) -> str | None:
    offset = timedelta(hours=int(author[4]), minutes=int(author[5]))
    try:
        return datetime.fromtimestamp(int(author[2]), timezone(-offset if author[3] == "-" else offset)).isoformat()
    except (ValueError, OverflowError, OSError):
        return None


def changed_files(git: Git, commits: Sequence[str]) -> dict[str, list[ChangedFile]]:
    """For many commits in one process. It leaves out those without one parent, and all if the clone lacks a file."""
    done = git.offline().attempt(*_RAW_DIFF, *_RENAMES, "--stdin", stdin="".join(f"{c}\n" for c in commits).encode())
    return {} if done.code else _read_raw_diff(done.out)


def _changed(git: Git, base: str | None, tip: str) -> list[ChangedFile]:
    command, ends = (*_RAW_DIFF, "--no-commit-id"), (base, tip) if base else ("--root", tip)
    done = git.attempt(*command, *_RENAMES, *ends)
    if done.code:  # Finding renames reads blobs, and the clone may lack those of files that are left out.
        done = git.attempt(*command, "--no-renames", *ends)
    if done.code:
        hint = f"Fetch its parent: {git.as_typed} fetch --deepen=1 (or --unshallow)"
        raise InputError(f"lacks the history before {tip[:12]}: {done.err}", where=str(git.folder), hint=hint)
    return _read_raw_diff(done.out).get("", [])


def _read_raw_diff(out: bytes) -> dict[str, list[ChangedFile]]:
    """By the commit that git names above them, which may be none."""
    words, commit = iter(os.fsdecode(out).split("\0")[:-1]), ""
    found: dict[str, list[ChangedFile]] = {}
    for head in words:
        if not head.startswith(":"):
            commit = head
            continue
        old_mode, new_mode, old_blob, new_blob, status = head[1:].split()
        path = next(words)
        new_path = next(words) if status[0] == "R" else None if status == "D" else path
        old_path = None if status == "A" else path
        changed = ChangedFile(old_path, new_path, int(old_mode, 8), int(new_mode, 8), old_blob, new_blob)
        found.setdefault(commit, []).append(changed)
    return found


def _files(
    git: Git, changed: list[ChangedFile], tip: str, keep: Keep | None
) -> tuple[tuple[FileChange, ...], list[str]]:
    """The changed files that are kept, and the paths of the others."""
    kept, left_out = [], []
    for entry in changed:
        if keep and not any(keep(path) for path in (entry.old_path, entry.new_path) if path):
            left_out.append(entry.path)
        elif _SUBMODULE in (entry.old_mode, entry.new_mode):
            hint = "Update the submodule with git, and leave it out here with --exclude."
            raise InputError(f"{tip[:12]} changes a submodule, which cannot be carried", where=entry.path, hint=hint)
        else:
            kept.append(entry)
    blobs = blobs_of(git)

    def content(blob: str, path: str) -> bytes:
        try:
            return blobs.read(blob, path) if blob.strip("0") else b""
        except InputError as error:
            raise InputError(error.message, where=path, hint="Leave it out with --exclude.") from error
        except EnvironmentFault as error:
            hint = f"Fetch it ({git.as_typed} fetch origin {blob}), or leave the file out with --exclude."
            message = f"upstream's clone lacks this file's content at {tip[:12]}"
            raise InputError(message, where=path, hint=hint) from error

    files = tuple(
        FileChange(
            entry.old_path,
            entry.new_path,
            content(entry.old_blob, entry.path),
            content(entry.new_blob, entry.path),
            old_mode=_mode(entry.old_mode or entry.new_mode),
            new_mode=_mode(entry.new_mode or entry.old_mode),
        )
        for entry in kept
    )
    return files, left_out


def _mode(mode: int) -> int:
    return mode if mode in (SYMLINK, EXECUTABLE) else REGULAR
