"""A real Gitea on this machine, with one user who owns everything, and a visitor."""

import getpass
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx

USER = "acme"
SETTINGS = """\
RUN_USER = {login}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""


class Gitea:
    def __init__(self, port, token, visitor=None):
        """`visitor` is the same server for a second user, who has no rights in any repository."""
        self.url, self.token, self.visitor = f"http://127.0.0.1:{port}", token, visitor

    def request(self, method, path, **body):
        headers = {"Authorization": f"token {self.token}"}
        return httpx.request(
            method, f"{self.url}/api/v1/{path}", json=body or None, headers=headers, timeout=60, trust_env=False
        )

    def api(self, method, path, **body):
        return self.request(method, path, **body).raise_for_status().json()

    def host(self, repo, name):
        """Pushes a repository's branches to a new project, which becomes its `origin`. Returns the project's page."""
        self.api("POST", "user/repos", name=name, default_branch="main")
        page = f"{self.url}/{USER}/{name}"
        repo.git("config", "remote.origin.url", page.replace("//", f"//{USER}:{self.token}@") + ".git")
        repo.git("push", "-q", "--all", "origin")
        wait_until(lambda: not self.api("GET", f"repos/{USER}/{name}")["empty"])
        return page


def wait_until(is_done, seconds=120):
    """Gitea starts, and does what follows from a push, in the background."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(httpx.TransportError):
            if is_done():
                return
        assert time.monotonic() < deadline, "Gitea did not get there in time"
        time.sleep(0.2)


@contextmanager
def running_gitea(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "app.ini").write_text(SETTINGS.format(login=getpass.getuser(), port=port))
    gitea = ["gitea", "--work-path", folder, "--config", folder / "app.ini"]
    where = {"cwd": folder, "env": {"PATH": os.environ["PATH"], "HOME": str(folder), "USER": getpass.getuser()}}
    subprocess.run([*gitea, "migrate"], check=True, capture_output=True, **where)

    def add_user(name):
        account = ["--username", name, "--email", f"{name}@example.com", "--must-change-password=false"]
        create = [*gitea, "admin", "user", "create", *account, "--random-password"]
        subprocess.run(create, check=True, capture_output=True, **where)
        make_token = [*gitea, "admin", "user", "generate-access-token", "-u", name, "--scopes=all", "--raw"]
        return subprocess.check_output(make_token, text=True, **where).split()[-1]

    forge = Gitea(port, add_user(USER), Gitea(port, add_user("visitor")))
    with subprocess.Popen([*gitea, "web"], stdout=subprocess.DEVNULL, **where) as server:
        try:
            wait_until(lambda: forge.request("GET", "version").is_success)
            yield forge
        finally:
            server.kill()
