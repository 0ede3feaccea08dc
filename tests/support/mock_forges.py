"""GitHub and GitLab on this machine, over a real bare repository, with faults on demand.

GitHub's requests and replies are checked against its OpenAPI description. GitLab's follow its REST API pages: merge
requests, commits, issues, members, pagination and rate limits.
"""

import http.server
import json
import re
import subprocess
import threading
import traceback
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from support.openapi import github_description

TOKEN = "mock-token-0123456789"
PAGE = 2  # A server may send fewer rows than were asked for.
MAINTAINER, STRANGER = 1, 2


@dataclass
class Pull:
    number: int
    title: str
    branch: str
    base: str = "main"
    body: str = ""
    state: str = "open"
    draft: bool = False
    is_internal: bool = True
    head: str = "0" * 40
    start: str = "0" * 40
    merge_commit: str | None = None
    squash_commit: str | None = None
    landed: tuple = ()


@dataclass
class Issue:
    number: int
    title: str
    body: str
    author: int = MAINTAINER
    state: str = "open"


@dataclass
class Fault:
    """Meets the next request that fits `METHOD PATH`. Without a status, the connection is dropped."""

    pattern: str
    status: int | None = None
    headers: dict = field(default_factory=dict)
    message: str = "No"
    after_acting: bool = False


class Refusal(Exception):
    pass


class MockForge:
    def __init__(self, url, bare):
        self.url, self.bare = url, bare
        self.pulls, self.issues, self.statuses, self.faults, self.requests, self.errors = [], [], [], [], [], []
        self.has_issues = True

    def git(self, *args):
        return subprocess.run(["git", "--git-dir", self.bare, *args], capture_output=True, text=True).stdout.strip()

    def add_pull(self, title, branch, **fields):
        self.pulls.append(Pull(len(self.pulls) + len(self.issues) + 1, title, branch, **fields))
        return self.follow_branch(self.pulls[-1])

    def add_issue(self, title, body, author=MAINTAINER):
        self.issues.append(Issue(len(self.pulls) + len(self.issues) + 1, title, body, author))
        return self.issues[-1]

    def follow_branch(self, pull):
        if self.bare and pull.state == "open" and (head := self.git("rev-parse", "-q", "--verify", pull.branch)):
            pull.head, pull.start = head, self.git("merge-base", pull.base, head)
            self.git("update-ref", f"{self.REFS}/{pull.number}/head", head)
        return pull

    def pull(self, number):
        return self.follow_branch(next(pull for pull in self.pulls if pull.number == int(number)))

    def issue(self, number):
        return next(issue for issue in self.issues if issue.number == int(number))

    def open_pull(self, title, branch, base, body, draft):
        if any((pull.branch, pull.state, pull.is_internal) == (branch, "open", True) for pull in self.pulls):
            raise Refusal(self.EXISTS, "A pull request already exists")
        return self.add_pull(title, branch, base=base, body=body, draft=draft)

    def commits(self, number):
        pull = self.pull(number)
        rows = self.git("log", "--reverse", "--format=%H %aI %s", f"{pull.start}..{pull.head}").splitlines()
        return [row.split(" ", 2) for row in rows]

    def answer(self, method, target, headers, body):
        parts = urlsplit(target)
        query, path = dict(parse_qsl(parts.query)), parts.path.removeprefix(self.ROOT)
        self.check(method, path, query, headers, body)
        try:
            status, value = self.route(method, path, query, headers, body)
        except Refusal as refusal:
            status, value = refusal.args[0], {"message": refusal.args[1]}
        extra = {}
        if isinstance(value, list):
            page = int(query.get("page", 1))
            if len(value) > page * PAGE:
                extra["Link"] = f'<{self.url}{parts.path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
            value = value[(page - 1) * PAGE : page * PAGE]
        return status, extra, self.finish(method, path, status, value)

    def route(self, method, path, query, headers, body):
        if not path.startswith(self.PROJECT):
            raise Refusal(*self.ELSEWHERE)
        if method != "GET" and headers.get(self.HEADER) != self.SECRET:
            raise Refusal(401, "401 Unauthorized")
        for pattern, act in self.routes(query, body).items():
            if found := re.fullmatch(pattern, f"{method} {path.removeprefix(self.PROJECT)}".strip()):
                if "issues" in path and not self.has_issues:
                    raise Refusal(self.ISSUES_OFF, "Issues are disabled")
                return 201 if method == "POST" else 200, act(*found.groups())
        raise Refusal(404, "Not Found")

    def check(self, method, path, query, headers, body):
        pass

    def finish(self, method, path, status, value):
        return value


class MockGitHub(MockForge):
    KIND, ROOT, NAME, PROJECT, REFS = "github", "/api/v3", "acme/shop", "/repos/acme/shop", "refs/pull"
    HEADER, SECRET, VARIABLE = "Authorization", f"Bearer {TOKEN}", "GH_ENTERPRISE_TOKEN"
    SIGNATURE, ELSEWHERE, EXISTS, ISSUES_OFF = {"X-GitHub-Request-Id": "1"}, (404, "Not Found"), 422, 410

    def __init__(self, url, bare):
        super().__init__(url, bare)
        self.description = github_description()

    def check(self, method, path, query, headers, body):
        if path.startswith(self.PROJECT):
            assert headers["X-GitHub-Api-Version"] == "2022-11-28"
            assert len((body or {}).get("body", "")) <= 65_536
            self.description.check_request(method, path, query, body)

    def finish(self, method, path, status, value):
        return self.description.reply(method, path, status, value) if path.startswith(self.PROJECT) else value

    def routes(self, query, body):
        def listed():
            wanted = [pull for pull in self.pulls[::-1] if query["state"] in ("all", pull.state)]
            owned = (pull for pull in wanted if query.get("head") in (None, pull.is_internal and f"acme:{pull.branch}"))
            return [self.show(self.follow_branch(pull)) for pull in owned]

        def change(found):
            vars(found).update(body)
            return found

        def post_status(commit):
            self.statuses.append({"commit": commit, **body})
            return {"context": body["context"], "description": body["description"], "state": body["state"]}

        as_issue = {"pull_request": {}, "state": "open"}
        return {
            "GET": lambda: {"id": 1, "default_branch": "main"},
            "GET /pulls": listed,
            "POST /pulls": lambda: self.show(
                self.open_pull(body["title"], body["head"], body["base"], body["body"], body["draft"])
            ),
            r"GET /pulls/(\d+)": lambda number: self.show(self.pull(number)),
            r"PATCH /pulls/(\d+)": lambda number: self.show(change(self.pull(number))),
            r"GET /pulls/(\d+)/commits": lambda number: [
                {"sha": sha, "commit": {"message": message, "author": {"date": date}}}
                for sha, date, message in self.commits(number)
            ],
            r"GET /commits/(\w+)/pulls": lambda sha: [self.show(pull) for pull in self.pulls if sha in pull.landed],
            r"POST /statuses/(\w+)": post_status,
            r"GET /commits/(\w+)/statuses": lambda sha: [
                {name: one[name] for name in ("context", "description")}
                for one in self.statuses
                if one["commit"] == sha
            ],
            "GET /issues": lambda: [
                *(
                    {"number": pull.number, "body": pull.body, **as_issue}
                    for pull in self.pulls
                    if pull.state == "open"
                ),
                *(self.show_issue(issue) for issue in self.issues if issue.state == query["state"]),
            ],
            "POST /issues": lambda: self.show_issue(self.add_issue(body["title"], body["body"])),
            r"PATCH /issues/(\d+)": lambda number: self.show_issue(change(self.issue(number))),
            "GET /assignees": lambda: [{"id": MAINTAINER, "login": f"user{MAINTAINER}", "type": "User"}],
        }

    def show(self, pull):
        return {
            "number": pull.number,
            "html_url": f"{self.url}/{self.NAME}/pull/{pull.number}",
            "title": pull.title,
            "body": pull.body or None,
            "state": "open" if pull.state == "open" else "closed",
            "draft": pull.draft,
            "merged_at": "2026-01-01T00:00:00Z" if pull.state == "merged" else None,
            "merge_commit_sha": pull.merge_commit or pull.squash_commit or "f" * 40,  # An open one has a trial merge.
            "head": {"ref": pull.branch, "sha": pull.head, "repo": {"id": 1 if pull.is_internal else 2}},
            "base": {"ref": pull.base, "sha": pull.start, "repo": {"id": 1}},
        }

    def show_issue(self, issue):
        url, user = (
            f"{self.url}/{self.NAME}/issues/{issue.number}",
            {"id": issue.author, "login": f"user{issue.author}"},
        )
        return {"number": issue.number, "html_url": url, "body": issue.body, "state": issue.state, "user": user}


class MockGitLab(MockForge):
    KIND, ROOT, NAME, REFS = "gitlab", "/api/v4", "acme/serving/shop", "refs/merge-requests"
    PROJECT = "/projects/acme%2Fserving%2Fshop"
    HEADER, SECRET, VARIABLE = "PRIVATE-TOKEN", TOKEN, "GITLAB_TOKEN"
    SIGNATURE, EXISTS, ISSUES_OFF = {"X-Gitlab-Meta": "{}"}, 409, 403
    STATES = ("pending", "running", "success", "failed", "canceled", "skipped")

    def route(self, method, path, query, headers, body):
        if path == "/version":
            raise Refusal(401, "401 Unauthorized")
        if not path.startswith(self.PROJECT):
            raise Refusal(404, "404 Not Found")
        return super().route(method, path, query, headers, body)

    def check(self, method, path, query, headers, body):
        assert query.keys() <= {"state", "source_branch", "per_page", "page"} and int(query.get("per_page", 20)) <= 100
        assert query.get("state", "all") in ("opened", "closed", "locked", "merged", "all")
        assert len((body or {}).get("title", "")) <= 255
        assert not re.search(r"^/[a-z_]+( |$)", (body or {}).get("description", ""), re.MULTILINE), "a quick action"

    def routes(self, query, body):
        def listed():
            rows = [self.show(self.follow_branch(pull), whole=False) for pull in self.pulls[::-1]]
            wanted = (row for row in rows if query["state"] in ("all", row["state"]))
            return [row for row in wanted if query.get("source_branch") in (None, row["source_branch"])]

        def change(found):
            found.title, found.body = body.get("title", found.title), body.get("description", found.body)
            found.state = "closed" if body.get("state_event") == "close" else found.state
            found.draft = found.title.startswith("Draft:")
            return found

        def opened(title, description, source_branch, target_branch):
            return self.open_pull(title, source_branch, target_branch, description, title.startswith("Draft:"))

        def post_status(commit):
            assert body["state"] in self.STATES and body.keys() <= {"state", "name", "description", "ref", "target_url"}
            self.statuses.append({"commit": commit, **body})
            return {"name": body["name"], "description": body["description"], "status": body["state"]}

        def member(user):
            if int(user) != MAINTAINER:
                raise Refusal(404, "404 Not found")
            return {"id": MAINTAINER, "access_level": 40}

        return {
            "GET": lambda: {"id": 1, "default_branch": "main", "path_with_namespace": unquote(self.PROJECT[10:])},
            "GET /merge_requests": listed,
            "POST /merge_requests": lambda: self.show(opened(**body)),
            r"GET /merge_requests/(\d+)": lambda number: self.show(self.pull(number)),
            r"PUT /merge_requests/(\d+)": lambda number: self.show(change(self.pull(number))),
            r"GET /merge_requests/(\d+)/commits": lambda number: [
                {"id": sha, "message": message, "authored_date": date}
                for sha, date, message in self.commits(number)[::-1]
            ],
            r"GET /repository/commits/(\w+)/merge_requests": lambda sha: [
                self.show(pull, whole=False) for pull in self.pulls if sha in pull.landed
            ],
            r"POST /statuses/(\w+)": post_status,
            r"GET /repository/commits/(\w+)/statuses": lambda sha: [
                one for one in self.statuses if one["commit"] == sha
            ],
            "GET /issues": lambda: [self.show_issue(issue) for issue in self.issues if issue.state == "open"],
            "POST /issues": lambda: self.show_issue(self.add_issue(body["title"], body["description"])),
            r"PUT /issues/(\d+)": lambda number: self.show_issue(change(self.issue(number))),
            r"GET /members/all/(\d+)": member,
        }

    def show(self, pull, whole=True):
        """A list's rows have no `diff_refs`."""
        return {
            "id": 1000 + pull.number,
            "iid": pull.number,
            "web_url": f"{self.url}/{self.NAME}/-/merge_requests/{pull.number}",
            "title": pull.title,
            "description": pull.body or None,
            "state": "opened" if pull.state == "open" else pull.state,
            "draft": pull.draft,
            "source_branch": pull.branch,
            "target_branch": pull.base,
            "source_project_id": 1 if pull.is_internal else 2,
            "target_project_id": 1,
            "sha": pull.head,
            "merge_commit_sha": pull.merge_commit,
            "squash_commit_sha": pull.squash_commit,
            **({"diff_refs": {"base_sha": pull.start, "head_sha": pull.head}} if whole else {}),
        }

    def show_issue(self, issue):
        url = f"{self.url}/{self.NAME}/-/issues/{issue.number}"
        return {"iid": issue.number, "web_url": url, "description": issue.body, "author": {"id": issue.author}}


class _Handler(http.server.BaseHTTPRequestHandler):
    def serve(self):
        forge, line = self.server.forge, f"{self.command} {self.path}"
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        forge.requests.append((line, self.headers))
        fault = next((fault for fault in forge.faults if re.search(fault.pattern, line)), None)
        if fault:
            forge.faults.remove(fault)
        try:
            if not fault or fault.after_acting:
                status, headers, value = forge.answer(self.command, self.path, self.headers, body)
            if fault and fault.status:
                path = urlsplit(self.path).path.removeprefix(forge.ROOT)
                status, headers = fault.status, fault.headers
                value = forge.finish(self.command, path, status, {"message": fault.message})
        except Exception:
            forge.errors.append(f"{line}\n{traceback.format_exc()[:3000]}")
            status, headers, value = 400, {}, {"message": "The mock objects"}
        if fault and not fault.status:
            return
        data = json.dumps(value).encode()
        self.send_response_only(status)
        for name, text in {"Content-Length": len(data), **forge.SIGNATURE, **headers}.items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_PUT = serve


@contextmanager
def running_mock(kind, bare=None):
    """It fails at its end if any request or reply broke the forge's rules."""
    with http.server.HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.forge = kind(f"http://127.0.0.1:{server.server_port}", bare)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.forge
        finally:
            server.shutdown()
        assert not server.forge.errors, server.forge.errors[0]
