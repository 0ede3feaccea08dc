"""Writes the files that a fork lacks. One that exists is never changed."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Literal

from backport.errors import InputError
from backport.flows.pr.hosting import remote_address
from backport.flows.workspace import Workspace
from backport.formats.config import CONFIG_NAME
from backport.model.references import parse_repository
from backport.model.tree import File
from backport.read.upstream import is_url, remote_urls
from backport.system.disk import put

Ci = Literal["github", "gitlab", "none"]
SUBMODULE = ".backport-toolkit"
_GITHUB_WORKFLOW = ".github/workflows/backport.yml"
_GITLAB_JOBS, _GITLAB_PIPELINE = ".gitlab/backport.yml", ".gitlab-ci.yml"
_GITLAB_INCLUDE = f"include:\n  - local: {_GITLAB_JOBS}\n"


@dataclass
class Setup:
    """Paths are relative to the top of the work tree. `to_do` is what is left for a person."""

    ci: Ci
    written: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    to_do: list[str] = field(default_factory=list)


def set_up(workspace: Workspace, remote: str, ci: Ci | None, source: str) -> Setup:
    """`source` is what the workflow hands to `pip install`. Without `ci`, the fork's remote and files choose."""
    target = workspace.target
    if target.onto:
        raise InputError("a bare repository has no files to write", hint="Run this in a checkout.")
    if "${{" in source or "\n" in source:
        raise InputError("--install holds characters that a workflow would act on", hint="Give a path or a URL.")
    setup, config = Setup(ci or _ci_of(workspace, remote)), target.prefix + CONFIG_NAME
    wanted = {config: ""} if (target.top / config).exists() else {config: _config(workspace)}
    if setup.ci != "none":
        template = files(__package__).joinpath(f"{setup.ci}.yml").read_text(encoding="utf-8")
        text = template.replace("@SOURCE@", _quoted(source))
        if target.prefix:
            text = text.replace("backport bot ", f"backport bot -C {_quoted(target.prefix.rstrip('/'))} ")
        wanted |= (
            {_GITHUB_WORKFLOW: text}
            if setup.ci == "github"
            else {_GITLAB_JOBS: text, _GITLAB_PIPELINE: _GITLAB_INCLUDE}
        )
    for path, text in wanted.items():
        if (target.top / path).exists() or (target.top / path).is_symlink():
            setup.kept.append(path)
        else:
            put(target.top / path, File(text.encode()))
            setup.written.append(path)
    setup.to_do = _left_to_do(workspace, setup, source)
    return setup


def _ci_of(workspace: Workspace, remote: str) -> Ci:
    """No server is asked. A fork has upstream's `.github` folder wherever it is hosted, so that says nothing."""
    target = workspace.target
    repository = remote_address(target.git, remote) if target.git else None
    if repository and (repository.forge == "github" or "github" in repository.host):
        return "github"
    if repository and (repository.forge == "gitlab" or "gitlab" in repository.host):
        return "gitlab"
    return "gitlab" if (target.top / _GITLAB_PIPELINE).exists() else "none"


def _config(workspace: Workspace) -> str:
    lines = ["format: 1", f"upstream: {_quoted(_upstream(workspace))}"]
    if workspace.adapter_name:
        lines.append(f"adapter: {_quoted(workspace.adapter.name)}")
    if not workspace.records():  # A fork that has records keeps its way of committing them.
        lines += ["# Records get a commit of their own, so that a rebase can drop a fix.", "separate_record: true"]
    lines += ["# Paths whose fixes `scan` and `bot` rank first.", "focus: []"]
    return "\n".join(lines) + "\n"


def _upstream(workspace: Workspace) -> str:
    """An address that a fresh clone of the fork can use too, and that holds no password."""
    remotes = remote_urls(workspace.target.git) if workspace.target.git else {}
    source = workspace.source or "upstream"
    is_folder = bool(workspace.source) and not is_url(source) and Path(source).expanduser().is_dir()
    if is_folder:
        clones = remote_urls(workspace.upstream)
        stated = clones.get("upstream") or clones.get("origin")
    else:
        stated = remotes.get(source, source)
    if repository := parse_repository(stated):
        return repository.web_url if repository.forge or repository.is_web else str(stated)
    if is_folder or (stated and source in remotes):
        return str(workspace.upstream.folder) if is_folder else str(stated)
    if workspace.source:
        raise InputError("is neither a folder, a URL nor a remote", where=source, hint="Give upstream's URL.")
    raise InputError("upstream is not known", hint="Pass --from URL, or add a remote called `upstream`.")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _left_to_do(workspace: Workspace, setup: Setup, source: str) -> list[str]:
    top, steps = workspace.target.top, []
    if workspace.target.prefix + CONFIG_NAME in setup.kept and not workspace.config.upstream:
        steps.append(f"Set `upstream:` in {CONFIG_NAME} to upstream's URL.")
    if setup.ci != "none" and source == f"./{SUBMODULE}" and not (top / SUBMODULE).exists():
        steps.append(f"The workflow installs backport from a submodule. Add it: git submodule add URL {SUBMODULE}")
    if setup.ci == "github":
        steps.append("In the repository's settings, turn on issues, and let Actions create pull requests.")
    elif setup.ci == "gitlab":
        if _GITLAB_JOBS not in (top / _GITLAB_PIPELINE).read_text(errors="replace"):
            steps.append(f"Add `- local: {_GITLAB_JOBS}` under `include:` in {_GITLAB_PIPELINE}.")
        steps.append(f"Add the schedule and the two tokens that the top of {_GITLAB_JOBS} describes.")
    else:
        steps.append("Run `backport bot --env` on a schedule, or have a workflow written with --ci github or gitlab.")
    return [*steps, "Commit and push these files. `backport bot --dry-run` then shows what the first run will do."]
