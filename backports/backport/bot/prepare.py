"""The half of a run that scans and proves. It reads the forge, and writes nothing there."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from backport import __version__
from backport.bot.handover import Handover, workflows_among
from backport.errors import BackportError, InputError
from backport.flows import trial
from backport.flows.options import ApplyOptions
from backport.flows.pr.dashboard import Attempt, Dashboard, Row, Section, find_dashboards
from backport.flows.pr.hosting import HostedFork
from backport.flows.pr.marker import Key, OwnPull, latest_for, open_by_bot
from backport.flows.pr.prepare import Preparer, Wishes
from backport.flows.pr.values import Outcome, Proposal
from backport.flows.scan.entry import Entry
from backport.flows.scan.run import ScanOptions, scan
from backport.flows.series.retire import retirable
from backport.flows.workspace import Workspace
from backport.model.references import parse_repository
from backport.model.values import replace
from backport.prove.options import ProveOptions
from backport.provenance.scrub import Scrubber
from backport.read.upstream import upstream_remote
from backport.render.dashboard import LONGEST_NOTE, read_attempts, read_ticks
from backport.render.escape import one_line
from backport.render.markdown import clipped
from backport.render.scan import status_word
from backport.result import Result
from backport.system.cache import digest_of

AT_THE_LIMIT = "the limit of open pull requests is reached"
_PREREQUISITES_ON_REQUEST = 5


class BotOptions(Struct, frozen=True):
    """`limit` is the most pull requests of the bot's own that may be open, and `most_tried` bounds one run's work."""

    base: str
    limit: int
    only_proven: bool
    most_tried: int
    scan: ScanOptions


def prepare_run(
    hosted: HostedFork, workspace: Workspace, settings: BotOptions, options: ApplyOptions, proving: ProveOptions
) -> Handover:
    trial.check_device(proving)
    preparer = Preparer(hosted, workspace, settings.base, hosted.forge.pull_requests(only_open=False))
    body = "\n".join(issue.body for issue in find_dashboards(hosted.forge, settings.base) or ())
    scanned = scan(preparer.workspace, settings.scan, proving.progress)
    entries = sorted((entry for entry in scanned.entries if entry.is_open), key=lambda entry: entry.rank)
    run = _Run(preparer, settings, options, proving, set(read_ticks(body)), read_attempts(body))
    # What a person asked for goes first, as it takes up room under the limit.
    rows = {entry.fix: run.handle(entry) for entry in sorted(entries, key=lambda entry: entry.fix not in run.ticked)}
    dashboard = Dashboard(
        base=settings.base,
        upstream=_page_of_upstream(preparer.workspace),
        upstream_tip=scanned.tip,
        rows=[*(rows[entry.fix] for entry in entries), *_others_open(preparer.own, scanned.entries, set(rows))],
        retirable={result.fix: result.title for result in retirable(preparer.workspace)},
        attempts={entry.fix: run.attempts[entry.fix] for entry in entries if entry.fix in run.attempts},
        warnings=[run.scrubber.text(warning) for warning in scanned.warnings],
    )
    return Handover(
        repository=hosted.remote.location.url,
        dashboard=dashboard,
        proposals=run.proposals,
        answered=sorted(run.ticked),
        faults=run.faults,
    )


class _Run:
    """Goes through the fixes, and collects a proposal for each that is to be opened or made anew."""

    def __init__(
        self,
        preparer: Preparer,
        settings: BotOptions,
        options: ApplyOptions,
        proving: ProveOptions,
        ticked: set[Key],
        attempts: dict[Key, Attempt],
    ) -> None:
        self._preparer, self._settings, self._options, self._proving = preparer, settings, options, proving
        self.ticked, self.attempts = ticked, attempts
        self.proposals: list[Proposal] = []
        self.faults: list[str] = []
        self.scrubber = Scrubber(preparer.workspace.target.folder)
        self._room = settings.limit - open_by_bot(preparer.own)
        self._tried = 0

    def handle(self, entry: Entry) -> Row:
        latest = latest_for(self._preparer.own, [entry.fix])
        if latest and latest.pull.state == "open":
            return self._keep_fresh(entry, latest)
        if workflows := workflows_among(entry.files):
            note = f"it changes {workflows[0]}, so a person has to open it with `backport pr`"
            return replace(_row(entry, "stopped", note), can_be_asked_for=False)
        if entry.fix in self.ticked:
            return self._try(entry, needs_proof=False)
        if latest:
            note = "closed without a merge" if latest.pull.state == "closed" else "merged, and no longer in the code"
            return _row(entry, "declined", note, latest.pull.number)
        if (earlier := self.attempts.get(entry.fix)) and earlier.inputs == self._inputs(entry):
            return _row(entry, earlier.section, earlier.note)
        if entry.status != "applies":
            return _row(entry, "stopped", self._public(_why_stopped(entry)))
        if self._settings.only_proven and not entry.has_test:
            return _row(entry, "waiting", "it comes with no test")
        if self._room <= 0:
            return _row(entry, "waiting", AT_THE_LIMIT)
        if self._tried >= self._settings.most_tried:
            return _row(entry, "waiting", "not tested yet")
        self._tried += 1
        return self._try(entry, needs_proof=self._settings.only_proven)

    def _keep_fresh(self, entry: Entry, own: OwnPull) -> Row:
        row = _row(entry, "open", "a draft" if own.pull.is_draft else "", own.pull.number)
        row = replace(row, can_be_asked_for=own.marker.by == "bot")
        if not row.can_be_asked_for or not (entry.fix in self.ticked or self._preparer.is_stale(own)):
            return row
        prepared = self._prepare(entry, needs_proof=False)
        if isinstance(prepared, Proposal):
            self.proposals.append(prepared)
            return row
        if isinstance(prepared, Outcome) and prepared.action == "left-alone":
            return replace(row, note=prepared.reason, can_be_asked_for=False)
        why = self._why_not_opened(prepared)[1] if isinstance(prepared, Outcome) else prepared
        return replace(row, note=f"it could not be made anew: {why}")

    def _try(self, entry: Entry, *, needs_proof: bool) -> Row:
        self.attempts.pop(entry.fix, None)
        prepared = self._prepare(entry, needs_proof=needs_proof)
        if isinstance(prepared, str):
            return _row(entry, "stopped", prepared)
        if isinstance(prepared, Proposal):
            self.proposals.append(prepared)
            self._room -= 1
            return _row(entry, "waiting", "ready to open")
        if not prepared.results and entry.fix not in self.ticked:
            self._tried -= 1  # No test ran, and every run will meet this fix again.
        if prepared.action == "duplicate":
            row = _row(entry, "open", "another pull request has this fix", prepared.number)
            return replace(row, can_be_asked_for=False)
        section, note = self._why_not_opened(prepared)
        if prepared.results:
            self.attempts[entry.fix] = Attempt(self._inputs(entry), section, note)
        return _row(entry, section, note)

    def _prepare(self, entry: Entry, *, needs_proof: bool) -> Proposal | Outcome | str:
        """Text says what went wrong. One fix that cannot be read or tested must not hold back the others."""
        is_ticked = entry.fix in self.ticked
        prerequisites = _PREREQUISITES_ON_REQUEST if is_ticked else 0
        options = replace(self._options, require_proof=needs_proof, prerequisites=prerequisites)
        self._proving.progress(f"trying {entry.fix} {entry.title}")
        try:
            fixes = self._preparer.workspace.fixes([entry.upstream])
            return self._preparer.prepare(fixes, options, self._proving, Wishes(draft_if_stopped=is_ticked, again=True))
        except BackportError as error:
            self._proving.progress(f"warning: {entry.fix}: {error}")
            if not isinstance(error, InputError):
                self.faults.append(self._public(f"{entry.fix}: {error}"))
                self.ticked.discard(entry.fix)  # Its box stays ticked.
            return self._public(f"it could not be tried: {error}")

    def _why_not_opened(self, outcome: Outcome) -> tuple[Section, str]:
        if not outcome.results:
            return "stopped", outcome.reason
        result = outcome.results[-1]
        if result.problems and all(problem.kind == "unproven" for problem in result.problems):
            return "waiting", self._public(f"not proven: {result.evidence.summary or result.evidence.reason}")
        return "stopped", self._public(_why_stopped(result))

    def _public(self, text: str) -> str:
        """A note may quote a test's output, and goes on a page that anyone may read."""
        return clipped(one_line(self.scrubber.text(text)), LONGEST_NOTE)

    def _inputs(self, entry: Entry) -> str:
        """What an attempt depended on, as far as that is known without making it again."""
        workspace, proving = self._preparer.workspace, self._proving
        files = [file and file.sha256 for file in map(workspace.tree.read, entry.files)]
        how = [proving.env, str(proving.python), proving.device, proving.timeout, self._settings.only_proven]
        config = replace(workspace.config, declined=(), focus=())
        return digest_of(__version__, entry.files, files, how, config, entry.status)[:8]


def _row(entry: Entry, section: Section, note: str, number: int | None = None) -> Row:
    ranked_for = tuple(entry.ranked_for)
    return Row(fix=entry.fix, title=entry.title, section=section, note=note, number=number, ranked_for=ranked_for)


def _why_stopped(found: Entry | Result) -> str:
    problem = next(iter(found.problems), None)
    cause = found.reason or (problem and ": ".join(filter(None, (problem.path, problem.message))))
    return f"{found.status}: {cause}" if cause else found.status


def _others_open(own: Sequence[OwnPull], entries: Sequence[Entry], listed: set[Key]) -> list[Row]:
    """Our open pull requests for what the scan does not list as lacking."""
    notes = {entry.fix: f"it is {status_word(entry)} by now, so close it" for entry in entries}
    return [
        Row(
            fix=one.marker.fixes[0],
            title=one.pull.title,
            section="open",
            note=notes.get(one.marker.name, ""),
            number=one.pull.number,
            can_be_asked_for=False,
        )
        for one in own
        if one.pull.state == "open" and one.marker.fixes and listed.isdisjoint(one.marker.fixes)
    ]


def _page_of_upstream(workspace: Workspace) -> str | None:
    remote = upstream_remote(workspace.upstream)
    repository = parse_repository(workspace.repository or (remote[1] if remote else None))
    return repository.web_url if repository else None
