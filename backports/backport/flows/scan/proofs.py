"""`scan --prove`: runs the tests of each fix that would land, and keeps the answers until the fork changes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from backport.decide.results import result_of
from backport.errors import BackportError
from backport.flows import trial
from backport.flows.options import ApplyOptions
from backport.flows.scan.entry import Entry
from backport.flows.scan.reads import Content
from backport.flows.workspace import Workspace
from backport.model.tree import File
from backport.model.values import replace
from backport.prove.options import ProveOptions
from backport.read.folders import tool_digest
from backport.result import Result
from backport.system.cache import cache_folder, digest_of
from backport.system.disk import put


def with_proofs(
    workspace: Workspace, entries: Sequence[Entry], proving: ProveOptions, *, use_cache: bool
) -> list[Entry]:
    trial.check_device(proving)
    proving = workspace.with_settings(proving)
    setting = digest_of(
        [tool_digest(), Content(workspace.tree).whole, workspace.adapter.digest],
        [workspace.options.include, workspace.options.exclude],
        [proving.env, str(proving.python), proving.device, proving.timeout, proving.build],
        sorted((name, value) for name, value in os.environ.items() if name.startswith("HF_")),
    )
    wanted = [entry for entry in entries if entry.is_open and entry.has_test and entry.status == "applies"]
    proved = {}
    for number, entry in enumerate(wanted, 1):
        try:
            result = _proved(workspace, entry, proving, digest_of(setting, entry.upstream), use_cache)
        except BackportError as error:
            proved[entry.upstream] = replace(entry, proof_reason=f"its tests could not be run: {error}")
        else:
            problems = result.problems or entry.problems
            answer = replace(entry, status=result.status, needs_review=result.needs_review, problems=problems)
            proved[entry.upstream] = replace(answer, proof=result.proof, proof_reason=result.evidence.reason)
        proving.progress(f"[{number}/{len(wanted)}] {entry.fix} {proved[entry.upstream].proof}")
    return [proved.get(entry.upstream, entry) for entry in entries]


def _proved(workspace: Workspace, entry: Entry, proving: ProveOptions, key: str, use_cache: bool) -> Result:
    kept = cache_folder("scan-proofs") / key
    if use_cache:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(kept.read_bytes(), type=Result)
    assessment = workspace.assess(workspace.fix(entry.upstream, workspace.target.folder))
    result = result_of(trial.run_tests(workspace, assessment, ApplyOptions(), proving), with_diff=False)
    # Tests that could not run in the user's own Python may do so once they have installed more.
    if proving.env or result.proof != "unverified":
        with suppress(OSError, UnicodeError):  # A cache that cannot be written only costs time.
            put(kept, File(msgspec.json.encode(result)))
    return result
