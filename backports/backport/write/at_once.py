"""Makes all the commits of a write in one git process, without an index. No branch has them until it is moved."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from backport.model.steps import CommitRequest
from backport.model.tree import SYMLINK, Files
from backport.read.target import Target
from backport.system.git import Git
from backport.write.commits import CommitTexts, writing_git
from backport.write.index import listing

_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_CONVERTING_ATTRIBUTES = ("filter", "ident", "working-tree-encoding")
# Git reads such a date just as Python does, so it need not be asked.
_PLAIN_DATE = re.compile(r"(19[89]|20\d)\d-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d\d:\d\d")
# `git fast-import` builds on a named branch. It is emptied at the end, and so never written.
_UNWRITTEN_REF = b"refs/backport/unwritten"


class NewCommit(NamedTuple):
    id: str
    tree: str


def needs_git_commit(git: Git, on_disk: Sequence[Files]) -> bool:
    """Whether a hook has to see each commit, or git may store one of these files with other bytes than it has."""
    hooks = git.folder / git.text("rev-parse", "--git-path", "hooks")
    if any(os.access(hooks / name, os.X_OK) for name in _COMMIT_HOOKS):
        return True
    if git.attempt("config", "--get-regexp", r"^hook\.").out:
        return True
    written = [(path, file) for files in on_disk for path, file in files.items()]
    if any(path.endswith(".gitattributes") or (file and b"\r" in file.data) for path, file in written):
        return True
    paths = {path for path, file in written if file and file.mode != SYMLINK}
    rows = git.run("check-attr", "-z", "--stdin", *_CONVERTING_ATTRIBUTES, stdin=listing(paths)).split(b"\0")
    return any(value not in (b"unspecified", b"unset") for value in rows[2::3])


def commit_at_once(target: Target, commits: Sequence[tuple[Files, CommitRequest]]) -> list[NewCommit]:
    """A chain on the target's head. Paths start at the top of the work tree, and files are stored as they are."""
    git = writing_git(target)
    texts = CommitTexts(git)
    headers = list(_headers(texts, [request for _, request in commits]))
    stream = b"".join(_stream(target, [files for files, _ in commits], headers))
    importer = git.with_settings("core.ignoreCase=false", f"core.hooksPath={os.devnull}")  # It moves no ref.
    out = importer.text("fast-import", "--quiet", "--done", stdin=stream)
    made = [NewCommit(*ids) for ids in re.findall(r"^(\w+)\n040000 tree (\w+)", out, re.MULTILINE)]
    is_signed = git.flag("commit.gpgSign")
    if not is_signed and all(map(_is_utf8, headers)):
        return made
    # Only `git commit-tree` signs a commit, and mends text that is not UTF-8.
    remade: list[NewCommit] = []
    for (_, request), (_, tree) in zip(commits, made, strict=True):
        parent = remade[-1].id if remade else target.head
        options = [*(["-S"] if is_signed else []), *(["-p", parent] if parent else [])]
        commit = git.text("commit-tree", *options, tree, stdin=texts.message(request), env=texts.author(request))
        remade.append(NewCommit(commit, tree))
    return remade


def _is_utf8(text: bytes) -> bool:
    return text.decode(errors="ignore").encode() == text


def _headers(texts: CommitTexts, requests: Sequence[CommitRequest]) -> Iterator[bytes]:
    """Each commit's author, committer and message. Git spells each author once, however many commits are theirs."""
    spelt: dict[tuple[str | None, str | None], str] = {}
    for request in requests:
        date = _in_gits_form(request.date)
        asked = CommitRequest("", request.author, None if date else request.date)
        if (key := (asked.author, asked.date)) not in spelt:
            spelt[key] = texts.git.text("var", "GIT_AUTHOR_IDENT", env=texts.author(asked))
        author = f"{spelt[key].rsplit(' ', 2)[0]} {date}" if date else spelt[key]
        yield os.fsencode(f"author {author}\ncommitter {texts.committer}\n") + _data(texts.message(request))


def _in_gits_form(date: str | None) -> str | None:
    """Seconds and time zone. None for a date that git has to read itself."""
    if date and _PLAIN_DATE.fullmatch(date):
        with suppress(ValueError):
            moment = datetime.fromisoformat(date)
            return f"{moment.timestamp():.0f} {moment:%z}"
    return None


def _stream(target: Target, changes: Sequence[Files], headers: Sequence[bytes]) -> Iterator[bytes]:
    is_file: dict[str, bool] = {}
    for mark, (files, header) in enumerate(zip(changes, headers, strict=True), 1):
        yield b"commit %b\nmark :%d\n%b" % (_UNWRITTEN_REF, mark, header)
        if mark == 1 and target.head:
            yield f"from {target.head}\n".encode()
        for path in (path for path, file in files.items() if not file):
            if is_file.get(path, target.committed(path) is not None):  # `D` would remove a whole folder too.
                yield b"D %b\n" % _quoted(path)
        for path, file in files.items():
            is_file[path] = file is not None
            if file:
                yield b"M %o inline %b\n%b" % (file.mode, _quoted(path), _data(file.data))
        yield b'\nget-mark :%d\nls :%d ""\n' % (mark, mark)
    yield b"reset %b\n\ndone\n" % _UNWRITTEN_REF


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)


def _quoted(path: str) -> bytes:
    return b'"%b"' % os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
