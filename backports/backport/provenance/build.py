"""Makes the record of one event."""

from __future__ import annotations

import getpass
import os
import re
from collections.abc import Callable, Sequence
from datetime import datetime, timezone
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from backport import __version__
from backport.errors import EnvironmentFault
from backport.formats.record import (
    RECORD_FORMAT,
    Actor,
    Event,
    Facts,
    Parity,
    RecordedAdapter,
    RecordedFix,
    RecordedFork,
)
from backport.model.adapter import Adapter
from backport.model.fix import Fix
from backport.model.values import replace
from backport.provenance.chain import Chain
from backport.provenance.installs import distributions_of
from backport.provenance.layout import lay_out
from backport.provenance.origin import commits_of, origin_of, public_url
from backport.provenance.scrub import Scrubber
from backport.provenance.signing import Signer
from backport.provenance.statements import pack
from backport.provenance.store import Record, record_name
from backport.result import Result
from backport.system.git import Git

if TYPE_CHECKING:
    from backport.read.target import Target

LONGEST_TEXT = 4000
# These hold paths in the fork, and digests. Audit needs them exact.
_EXACT = frozenset({"path", "before", "after", "left_out", "loaded", "digest", "output_sha256", "commits", "sources"})
# These hold upstream's own words, in which a path is not one of this machine.
_PROSE = frozenset({"title", "description", "subject"})
_TRAILER = re.compile(r"^([\w-]+-(by|id|on|with)|cc|Backport-[\w-]+): .*|^\(cherry picked from .*|^-{3,}$", re.I | re.M)

_Part = TypeVar("_Part", bound=msgspec.Struct)


def build_record(
    event: Event,
    fix: Fix,
    result: Result,
    adapter: Adapter,
    target: Target,
    *,
    patch: bytes = b"",
    previous: Sequence[Record] | Chain = (),
    signer: Signer | None = None,
    command: Sequence[str] = (),
    parity: Parity | None = None,
    scrubber_for: Callable[[Path, tuple[Path | None, ...]], Scrubber] = Scrubber,
) -> Record:
    """`previous` is every record that the fork has, oldest first. `patch` is the exact diff, and is kept as it is."""
    scrubber = scrubber_for(target.folder, (fix.folder, *adapter.folders))
    described, origin = _clean(_describe(fix), scrubber), _clean(origin_of(fix), scrubber)
    chain = previous if isinstance(previous, Chain) else Chain(previous)
    live = chain.applications(event, described)
    if live and (event in ("reverted", "retired") or fix.in_fork_terms):
        # A fix that is rebuilt from a record knows less than the record.
        described, origin = live[-1].facts.fix, live[-1].origin
    try:
        text, binary = patch.decode(), b""
    except UnicodeDecodeError:
        text, binary = "", patch

    written = [_valid(file.path) for file in result.files]
    facts = Facts(
        format=RECORD_FORMAT,
        event=event,
        sequence=chain.sequence + 1,
        time=datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
        tool=__version__,
        actor=_actor(target, signer),
        fix=described,
        origin=origin,
        adapter=RecordedAdapter(
            name=adapter.name, digest=adapter.digest, lineage=adapter.lineage, conventions=adapter.conventions
        ),
        fork=RecordedFork(repository=_remote(target.git) if target.git else None, commit=target.head),
        result=_clean(replace(result, diff="", commit=None, record=None), scrubber),
        command=tuple(map(_valid, scrubber.command(command))),
        previous=chain.unnamed(),
        supersedes=() if event == "verified" else tuple(record.name for record in live),
        patch=text,
        patch_base64=binary,
        parity=_clean(parity, scrubber) if parity else None,
        installed=distributions_of(written, target.site),
    )
    data = lay_out(pack(facts, signer))
    return Record(record_name(facts, data), data, facts)


def _describe(fix: Fix) -> RecordedFix:
    spec = fix.spec
    return RecordedFix(
        label=fix.label,
        source=fix.source,
        name=spec.name,
        version=spec.version,
        digest=fix.digest,
        changes="edits" if spec.edits else "diffs",
        title=spec.title,
        description=spec.description or _upstream_description(fix),
        advisories=spec.advisories,
    )


def _upstream_description(fix: Fix) -> str:
    """What upstream's messages say beyond the title. A squash leaves trailers between its paragraphs too."""
    text = "\n\n".join(commit.message.strip() for commit in commits_of(fix)).replace("\r\n", "\n")
    return re.sub(r"\n{3,}", "\n\n", _TRAILER.sub("", text.removeprefix(fix.spec.title))).strip()


def _clean(part: _Part, scrubber: Scrubber) -> _Part:
    def walk(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {_valid(name): walk(item, key if key in _EXACT else name) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [walk(item, key) for item in (scrubber.command(value) if key == "command" else value)]
        if not isinstance(value, str):
            return value
        if key in _EXACT or key == "command":
            return _valid(value)
        return _valid(_clip(scrubber.secrets(value) if key in _PROSE else scrubber.text(value)))

    return msgspec.convert(walk(msgspec.to_builtins(part), ""), type(part))


def _valid(text: str) -> str:
    """Bytes that were not UTF-8 are spelled out, as JSON has no way to hold them."""
    return text.encode(errors="backslashreplace").decode()


def _clip(text: str) -> str:
    half = LONGEST_TEXT // 2
    if len(text) <= LONGEST_TEXT:
        return text
    return f"{text[:half]}\n[{len(text) - LONGEST_TEXT} characters left out]\n{text[-half:]}"


def _actor(target: Target, signer: Signer | None) -> Actor:
    server, project, run = (os.environ.get(f"GITHUB_{name}") for name in ("SERVER_URL", "REPOSITORY", "RUN_ID"))
    run_url = f"{server}/{project}/actions/runs/{run}" if server and project and run else os.environ.get("CI_JOB_URL")
    name = _git_identity(target.git or Git(target.folder)) or os.environ.get("GITHUB_ACTOR") or _login()
    return Actor(name=_valid(name), run_url=public_url(run_url), key=signer.public.text if signer else None)


@cache
def _git_identity(git: Git) -> str | None:
    """Only an identity that someone configured: one that git guesses would give away the host's name."""
    try:
        done = git.attempt("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
    except EnvironmentFault:  # A plain folder can be patched on a machine without git.
        return None
    return None if done.code else re.sub(r" \d+ [+-]\d+$", "", done.out.decode(errors="replace").strip())


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"


@cache
def _remote(git: Git) -> str | None:
    return public_url(git.attempt("config", "--get", "remote.origin.url").out.decode(errors="replace").strip())
