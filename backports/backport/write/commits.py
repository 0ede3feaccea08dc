"""Makes commits with `git commit`, from a private index, so that nothing of the user's is swept into them."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path

from backport.errors import EnvironmentFault
from backport.model.steps import CommitRequest
from backport.model.tree import EXECUTABLE, File, Files
from backport.read.entries import Entry, tree_entries
from backport.read.target import Target
from backport.system.git import Git
from backport.write.index import copy_index, listing, set_entries

_SETTINGS = (
    "core.safecrlf=false",
    "core.splitIndex=false",
    "gc.auto=0",
    "i18n.commitEncoding=UTF-8",
    "index.sparse=false",  # Git 2.39 duplicates a sparse folder when `update-index` sets a file in it.
    "maintenance.auto=false",
)
_TRAILERS = re.compile(r"\n\n(([\w-]+: |\(cherry picked from |[ \t]).*\n)+\Z")


def writing_git(target: Target) -> Git:
    """Git at the top of the work tree, which is what the paths of a journal are relative to."""
    return Git(target.top, _SETTINGS, explicit=bool(target.git and target.git.explicit))


class Committer:
    """Builds a chain of commits on a checkout's head, one at a time. `tip` is the last."""

    def __init__(self, target: Target, scratch: Path) -> None:
        assert target.git_folder
        self.git = writing_git(target)
        self.tip = target.head
        self._scratch = scratch
        self._entries = tree_entries(self.git, self.tip)
        self._texts = CommitTexts(self.git)
        # A copy of the user's index knows which files are unchanged or sparse, so git need not read them all.
        self._env = copy_index(target.git_folder, scratch / "index")
        start = ["--reset", self.tip] if self.tip else ["--empty"]
        self.git.run("read-tree", "--no-recurse-submodules", *start, env=self._env)

    def stage(self, files: Files, hidden: Collection[str]) -> str:
        """The next tree. Files come from the work tree through git's filters, and `hidden` ones as they are."""
        entries: dict[str, Entry | None] = {path: None for path, file in files.items() if not file}
        entries |= self._store({path: file for path, file in files.items() if file and path in hidden})
        on_disk = {path: file for path, file in files.items() if file and path not in hidden}
        # The old blob stays for now: git's handling of line endings depends on it.
        entries |= {p: Entry(file.mode, self._entries[p].blob) for p, file in on_disk.items() if p in self._entries}
        set_entries(self.git, self._env, entries)
        programs = {path for path, file in on_disk.items() if file.mode == EXECUTABLE}
        for options, paths in (((), on_disk.keys() - programs), (("--chmod=+x",), programs)):
            if paths:
                arguments = ("--add", "--replace", *options, "-z", "--stdin")
                self.git.run("update-index", *arguments, stdin=listing(paths), env=self._env)
        return self.git.text("write-tree", "--missing-ok", env=self._env)

    def _store(self, files: Mapping[str, File]) -> dict[str, Entry]:
        if not files:
            return {}
        copies = [self._scratch / f"blob-{number}" for number in range(len(files))]
        for copy, file in zip(copies, files.values(), strict=True):
            copy.write_bytes(file.data)
        names = b"".join(os.fsencode(copy) + b"\n" for copy in copies)
        blobs = self.git.text("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=names).split()
        return {path: Entry(file.mode, blob) for (path, file), blob in zip(files.items(), blobs, strict=True)}

    def commit(self, request: CommitRequest) -> str:
        """`git commit`, so that hooks and signing apply. This moves the branch."""
        message = self._scratch / "message"
        message.write_bytes(self._texts.message(request))
        options = ("--quiet", "--allow-empty", "--cleanup=verbatim", "--no-verbose", "--no-status")
        env = self._env | self._texts.author(request)
        done = self.git.attempt_tethered("commit", *options, f"--file={message}", env=env)
        if done.code:
            hint = "Mend what git or its hook reports, or use --no-commit and commit by hand."
            raise EnvironmentFault(f"git refused the commit: {done.err or 'a hook failed'}", hint=hint)
        self.tip = self.git.text("rev-parse", "HEAD")
        return self.tip


class CommitTexts:
    """The message and the people of a commit, as git is to be told them."""

    def __init__(self, git: Git) -> None:
        self.git = git

    @cached_property
    def committer(self) -> str:
        """Name, address, time and time zone."""
        return self.git.text("var", "GIT_COMMITTER_IDENT")

    def message(self, request: CommitRequest) -> bytes:
        text = request.message.removesuffix("\n") + "\n"
        if request.signoff:
            line = f"Signed-off-by: {self.committer.rsplit(' ', 2)[0]}\n"
            if not text.endswith(f"\n{line}"):
                text += line if _TRAILERS.search(text) else f"\n{line}"
        return text.encode(errors="surrogateescape")

    def author(self, request: CommitRequest) -> dict[str, str]:
        """As variables of the environment."""
        env = {}
        if request.author:
            name, _, address = request.author.partition("<")
            address = address.strip("> ")
            env = {"GIT_AUTHOR_NAME": name.strip() or address, "GIT_AUTHOR_EMAIL": address}
        if request.date:
            dated = env | {"GIT_AUTHOR_DATE": request.date}
            # A mail's date may be one that git cannot read, which is no reason to refuse the fix.
            env = env if self.git.attempt("var", "GIT_AUTHOR_IDENT", env=dated).code else dated
        return env


def move_ref(git: Git, ref: str, new: str | None, old: str | None, reason: str) -> None:
    """Only if it is still at `old`. None stands for a ref that does not exist."""
    change = (ref, new, old or "") if new else ("-d", ref, old or "")
    done = git.attempt_tethered("update-ref", "-m", f"backport: {reason}", *change)
    if done.code:
        raise EnvironmentFault(f"git could not move {ref}: {done.err}", where=str(git.folder))
