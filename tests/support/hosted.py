"""The shop's fork on a real Gitea, as a maintainer has it: a clone whose remote holds no password."""

import uuid
from dataclasses import dataclass

from support.cli import backport
from support.git import Repo
from support.gitea import USER, Gitea, wait_until
from support.shop import Shop


@dataclass
class HostedShop:
    """`colleague` is a second clone, which pushes with its own password."""

    gitea: Gitea
    shop: Shop
    colleague: Repo
    name: str

    @classmethod
    def create(cls, gitea, shop):
        name = f"shop-{uuid.uuid4().hex[:8]}"
        colleague = shop.fork.clone(shop.fork.path.parent / "colleague")
        shop.fork.git("remote", "set-url", "origin", f"{gitea.host(colleague, name)}.git")
        return cls(gitea, shop, colleague, name)

    def api(self, method, path, **body):
        return self.gitea.api(method, f"repos/{USER}/{self.name}/{path}", **body)

    def run(self, command, *arguments):
        return backport(command, *arguments, *self.shop.where)

    def pr(self, *arguments, code=0):
        """What `pr --json` says became of each base branch."""
        done = self.run("pr", *arguments, "--json")
        assert done.code == code, done.out + done.err
        return done.json["pull_requests"]

    def pulls(self, state="open"):
        return sorted(self.api("GET", f"pulls?state={state}"), key=lambda pull: pull["number"])

    def branches(self):
        rows = (row.split("\trefs/heads/") for row in self.colleague.git("ls-remote", "--heads", "origin").splitlines())
        return {name: commit for commit, name in rows}

    def push(self, branch, files, message="Change", start=None):
        """A person's commit, on top of the branch or of `start`."""
        self.colleague.git("fetch", "-q", "origin")
        self.colleague.git("checkout", "-q", "--detach", f"origin/{start or branch}")
        commit = self.colleague.commit(files, message)
        self.colleague.git("push", "-q", "origin", f"HEAD:refs/heads/{branch}")
        return commit

    def open_by_hand(self, branch, files, title, body="", base="main"):
        self.push(branch, files, "Change", start=base)
        return self.api("POST", "pulls", title=title, body=body, head=branch, base=base)["number"]

    def merge(self, number, style="merge"):
        path = f"repos/{USER}/{self.name}/pulls/{number}/merge"
        wait_until(lambda: self.gitea.request("POST", path, Do=style).is_success)

    def checkout(self, branch):
        self.colleague.git("fetch", "-q", "origin")
        self.colleague.git("checkout", "-q", "--detach", f"origin/{branch}")
        return self.colleague
