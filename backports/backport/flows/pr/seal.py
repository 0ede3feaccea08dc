"""Tells a branch that is as we pushed it from one that a person has changed, by its last commit alone.

That commit has a trailer with the digest of the rest of it. A further commit has no such trailer, and an amended or
rebased one no longer matches it. This guards a person's work against us, and is no signature.
"""

from __future__ import annotations

import hashlib
import os
import re

from backport.system.git import Git

_TRAILER = b"Backport-Seal: "
_HEADER = re.compile(rb"^(tree|parent|author|committer) (.*)$", re.MULTILINE)
_PERSON = re.compile(r"(.*?) ?<(.*)> (.*)")
_ENDS_IN_TRAILERS = re.compile(rb"\n\n(([\w-]+: |\(cherry picked from |[ \t]).*\n)+\Z")


def sealed(git: Git, commit: str) -> str:
    """The same commit with the trailer added. It is signed if git is set to sign."""
    headers, message = _read(git, commit)
    message += b"" if _ENDS_IN_TRAILERS.search(message) else b"\n"
    fields = {name.decode(): os.fsdecode(value) for name, value in headers}
    people: dict[str, str] = {}
    for role in ("author", "committer"):
        person = _PERSON.fullmatch(fields[role])
        assert person, "git writes both as NAME <ADDRESS> TIME ZONE"
        parts = {"NAME": person[1], "EMAIL": person[2], "DATE": f"@{person[3]}"}
        people |= {f"GIT_{role.upper()}_{part}": value for part, value in parts.items()}
    sign = ["-S"] if git.flag("commit.gpgSign") else []
    message += _trailer(headers, message)
    in_utf8 = git.with_settings("i18n.commitEncoding=UTF-8")
    return in_utf8.text("commit-tree", *sign, "-p", fields["parent"], fields["tree"], stdin=message, env=people)


def may_be_replaced(git: Git, tip: str, base: str) -> bool:
    """Whether a branch can be overwritten with no loss: it is as we pushed it, or the base branch has all of it."""
    return _is_sealed(git, tip) or not git.attempt("merge-base", "--is-ancestor", tip, base).code


def _is_sealed(git: Git, commit: str) -> bool:
    headers, message = _read(git, commit)
    before, trailer, digest = message.rpartition(_TRAILER)
    return trailer + digest == _trailer(headers, before)


def _read(git: Git, commit: str) -> tuple[list[tuple[bytes, bytes]], bytes]:
    head, _, message = git.run("cat-file", "commit", commit).partition(b"\n\n")
    return _HEADER.findall(head), message


def _trailer(headers: list[tuple[bytes, bytes]], message: bytes) -> bytes:
    content = b"".join(b"%b %b\n" % header for header in headers) + message
    return _TRAILER + hashlib.sha256(content).hexdigest()[:16].encode() + b"\n"
