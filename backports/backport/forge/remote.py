"""The git side of a forge: one remote of a clone. Fetching moves no ref, and a push overwrites nothing unseen."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from backport.errors import EnvironmentFault
from backport.forge.locate import Location
from backport.forge.tokens import Token
from backport.system.git import Completed, Git

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=", "--stdin")
_TOKEN_VARIABLE = "BACKPORT_FORGE_TOKEN"
_HELPER = f'!f() {{ test "$1" = get && printf "username=%s\\npassword=%s\\n" "{{user}}" "${_TOKEN_VARIABLE}"; }}; f'


@dataclass(frozen=True)
class Remote:
    """Where the forge's own server asks git for a password, git gives it the token."""

    git: Git
    name: str
    location: Location
    token: Token | None = field(repr=False)

    def tips(self, *refs: str) -> dict[str, str]:
        """The commit of each of these refs that the remote has."""
        done = self._run("ls-remote", "--", self.name, *refs)
        if done.code:
            raise self._fault("cannot be reached", done)
        rows = (os.fsdecode(row).split("\t") for row in done.out.splitlines())
        return {ref: commit for commit, ref in rows if ref in refs}

    def fetch_branch(self, branch: str) -> str | None:
        """The branch's commit, which the clone then has. None if there is no such branch."""
        ref = f"refs/heads/{branch}"
        tip = self.tips(ref).get(ref)
        if tip and not self.git.find_commit(tip) and (done := self._fetch([ref])).code:
            raise self._fault(f"does not give the branch `{branch}`", done)
        return tip

    def fetch_available(self, commits: Mapping[str, str]) -> None:
        """Gets these refs, unless the clone has the commit given for one. A ref that cannot be had is passed over."""
        absent = {commit for commit, content in self.git.objects(commits.values()).items() if content is None}
        refs = [ref for ref, commit in commits.items() if commit in absent]
        if refs and self._fetch(refs).code and len(refs) > 1:
            for ref in refs:
                self._fetch([ref])

    def push(self, commit: str, branch: str, expected: str | None, *, run_hooks: bool) -> bool:
        """False, and nothing is changed, if the branch is no longer at `expected`. None stands for no branch."""
        ref = f"refs/heads/{branch}"
        options = (
            "--quiet",
            "--no-follow-tags",
            "--recurse-submodules=no",
            f"--force-with-lease={ref}:{expected or ''}",
        )
        no_hooks = () if run_hooks else ("-c", f"core.hooksPath={os.devnull}")
        done = self._run(*no_hooks, "push", *options, "--", self.name, f"{commit}:{ref}")
        if not done.code:
            return True
        now = self.tips(ref).get(ref)
        if now == expected:
            raise self._fault(f"refused the branch `{branch}`", done)
        return now == commit  # Only the answer may have been lost.

    def _fetch(self, refs: Sequence[str]) -> Completed:
        return self._run(*_FETCH, "--", self.name, stdin=os.fsencode("".join(f"{ref}\n" for ref in refs)))

    def _run(self, *args: str, stdin: bytes = b"") -> Completed:
        if self.token is None:
            return self.git.attempt(*args, stdin=stdin)
        server = self.location.server
        key = f"credential.{server.scheme}://{server.host}{f':{server.port}' if server.port else ''}.helper"
        helper = _HELPER.replace("{user}", "gitlab-ci-token" if self.token.is_job_token else "oauth2")
        # The empty value puts the user's own helpers aside, which would otherwise store the token.
        git = self.git.with_settings(f"{key}=", f"{key}={helper}")
        return git.attempt(*args, stdin=stdin, env={_TOKEN_VARIABLE: self.token.value})

    def _fault(self, what: str, done: Completed) -> EnvironmentFault:
        said = re.sub(r"://[^/\s]*@", "://", done.err)
        said = said.replace(self.token.value, "[redacted]") if self.token else said
        return EnvironmentFault(f"the remote `{self.name}` {what}: {said}", where=self.location.url)
