"""Rewinds the hunks of one file that the merge could not settle."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from backport.history.edits import Commit
from backport.history.explain import Past
from backport.history.rewind import newer, older
from backport.history.rewind.traces import writing_commit
from backport.merge.code import in_fork_terms
from backport.merge.content import is_gone_from
from backport.merge.duplicates import code_statements
from backport.merge.layout import Margin
from backport.merge.passages import carry_passage, changes_code
from backport.merge.presence import PresenceCheck
from backport.merge.sides import FileVersions
from backport.merge.steps import Passage, StatementChange, only_imports
from backport.model.change import FileChange
from backport.model.outcome import Conflict
from backport.model.roles import is_product
from backport.model.values import replace
from backport.plan.model import Plan
from backport.result import LEFT_OUT, HunkResult
from backport.syntax.sequences import Edit
from backport.syntax.source import Source, read_source
from backport.syntax.splices import Overlap, Splice, spliced
from backport.syntax.tokens import Lexicon


@dataclass
class Findings:
    """What history showed: a hunk for the reviewer for each rewrite, and the code whose hunks were left out."""

    hunks: list[HunkResult] = field(default_factory=list)
    lacking: list[newer.Lacking] = field(default_factory=list)

    def add(self, path: str, rule: str, note: str, definition: str | None = None, line: int | None = None) -> None:
        hunk = HunkResult(path=path, method="resolved", rule=rule, definition=definition, line=line, note=note)
        if hunk not in self.hunks:
            self.hunks.append(hunk)

    def add_older_text(self, path: str, commit: Commit, definition: str | None = None, line: int | None = None) -> None:
        note = f"what the fix removes here is upstream's own text, from before {cite(commit)}"
        self.add(path, "older-text", note, definition, line)


def cite(commit: Commit) -> str:
    return f"{commit.id[:10]} {commit.title}"


@dataclass
class FileRewind:
    """`path` is the file in the fork, and `upstream_path` the one whose history is asked."""

    plan: Plan
    past: Past
    findings: Findings
    file: FileChange
    lexicon: Lexicon
    path: str
    upstream_path: str
    _in_base: list[Splice] = field(default_factory=list)
    _in_upstream: list[Splice] = field(default_factory=list)
    _left_out: bytes = b""

    def without_conflicts(self, conflicts: Sequence[Conflict], fork: bytes) -> FileChange | None:
        """The file's change with each of these conflicts rewound, or None if history does not settle one."""
        old, new = self.file.old or b"", self.file.new or b""
        fork = fork if b"\r\n" in old else fork.replace(b"\r\n", b"\n")
        base, upstream, own = (read_source(self.lexicon, text) for text in (old, new, fork))
        sides = in_fork_terms(base, upstream, own, partial(is_gone_from, self.plan.tree, self.path, fork))
        presence = PresenceCheck(sides)
        spans = [conflict.base_lines for conflict in conflicts if conflict.base_lines]
        near = [one for one in sides.passages if any(a - 1 <= one.lines.end and one.lines.start <= b for a, b in spans)]
        stuck = [one for one in near if presence.review(one, carry_passage(sides, one)).obstacle]
        if not stuck or len(spans) < len(conflicts) or not all(self._rewind(sides, base, one) for one in stuck):
            return None
        try:
            old, new = _edited(sides.base, self._in_base), _edited(sides.upstream, self._in_upstream)
        except Overlap:
            return None
        new = newer.without_unused_imports(base, read_source(self.lexicon, new), self._left_out)
        return replace(self.file, old=old, new=new)

    def is_newer_file(self) -> bool:
        """Whether upstream wrote the whole file after the fork left, so that its hunks can be left out."""
        old, new = self.file.old or b"", self.file.new or b""
        base, upstream, nothing = (read_source(self.lexicon, text) for text in (old, new, b""))
        sides = FileVersions(base, upstream, nothing)
        history = list(self.past.ledger.before(self.upstream_path, self.past.commit))
        if not history or history[-1].old_path or not is_product(self.path):
            return False
        if any(
            newer.frees_a_workaround(sides, step, self.plan) for passage in sides.passages for step in passage.steps
        ):
            return False
        spans = [one.span for one in sides.passages if changes_code(sides, one)]
        in_code = [span for span in spans if not only_imports(base, upstream, span)]
        if spans and not in_code:
            return False  # An import has no trace by which its file could be looked for.
        for span in in_code:
            around = range(max(span.start - 1, 0), min(span.end + 1, len(base)))
            faulty = tuple(code_statements(base, range(span.start, span.end)) or code_statements(base, around))
            lacking = newer.Lacking(self.upstream_path, base, range(min(faulty, default=0), len(base)), faulty)
            if not faulty or not writing_commit(lacking, self.plan, self.past):
                return False
            self.findings.lacking.append(lacking)
        note = f"left out: the fork never had this file, from {cite(history[-1].commit)}"
        self.findings.add(self.path, LEFT_OUT, note)
        return True

    def _rewind(self, sides: FileVersions, original: Source, passage: Passage) -> bool:
        """`original` is the base in upstream's own names, as history has it."""
        stuck = [step for step in passage.steps if carry_passage(sides, Passage((step,))).obstacle]
        if older.is_rewritten(sides, passage.span) and self._use_older_text(sides, passage.span):
            return True
        for step in stuck:
            span = step.span
            is_removed = not step.edits or older.edit_replaces_each_difference(sides, span.start, span.new_start)
            if is_removed and self._use_older_text(sides, span):
                continue
            is_beside_fork_code = any(sides.partner(one) is not None for one in range(*passage.span[:2]))
            if is_beside_fork_code and self._add_as_new(sides, original, step):
                continue
            if _goes_on_in_new_lines(sides, step, passage, stuck) or not self._leave_out(sides, original, step):
                return False
        return bool(stuck)

    def _use_older_text(self, sides: FileVersions, span: Edit) -> bool:
        """Puts the fork's statements into the base, so that the fix removes those."""
        base, fork = sides.base, sides.fork
        own = older.fork_statements(sides, span) if span.start < span.end else range(0)
        if not own or not older.may_go(sides, span, own):
            return False
        first, last = fork.statements[own.start].first, fork.statements[own.stop - 1].last
        moved = older.moved_in_fork_spelling(sides, span)
        commit = older.replacing_commit(self.upstream_path, b"".join(fork.lines[first:last]), self.past)
        if moved is None or commit is None:
            return False
        if older.needs_newer_member(sides, span, self.past.ledger.whole(commit.id), self.plan):
            return False
        text = b"".join(Margin(fork.indent(own.start), base.indent(span.start)).lines(fork, first, last))
        self._in_base.append(Splice(base.statements[span.start].first, base.statements[span.end - 1].last, text))
        self._in_upstream += moved
        self.findings.add_older_text(self.path, commit, fork.definition_at(first), first + 1)
        return True

    def _add_as_new(self, sides: FileVersions, original: Source, step: StatementChange) -> bool:
        """Takes newer statements out of the base, so that the fix adds what it makes of them.

        That is for statements which the fix replaces, or ties to its other lines. They were a first attempt at it.
        """
        base, span = sides.base, step.span
        whole = range(span.start, max(span.end, base.statements[span.start].closer + 1) if step.edits else span.end)
        lacking = newer.Lacking(self.upstream_path, base, whole, tuple(code_statements(base, range(*span[:2]))))
        if (
            not lacking.faulty
            or not newer.lacks_all(sides, whole.start, whole.stop)
            or sides.room(whole.start, whole.stop)
        ):
            return False
        if span.new_start == span.new_end or (step.edits and not newer.serves_other_hunks(sides, step, lacking)):
            return False
        commit = writing_commit(replace(lacking, base=original), self.plan, self.past)
        if commit is None:
            return False
        first = base.statements[whole.start].first
        self._in_base.append(Splice(first, base.statements[whole.stop - 1].last))
        self.findings.lacking.append(lacking)
        note = f"the fork never had `{lacking.title}`, from {cite(commit)}, and gets what the fix makes of it"
        self.findings.add(self.path, "newer-code", note, base.definition_at(first))
        return True

    def _leave_out(self, sides: FileVersions, original: Source, step: StatementChange) -> bool:
        """Puts a step into the base, so that the fix no longer has it, if it edits code that is newer than the fork."""
        lacking = newer.lacking_code(self.upstream_path, sides, step) if is_product(self.path) else None
        if (
            lacking is None
            or newer.serves_other_hunks(sides, step, lacking)
            or newer.feeds_other_hunks(sides, step, lacking)
            or newer.extends_a_table(sides, step, lacking)
            or newer.frees_a_workaround(sides, step, self.plan)
        ):
            return False
        lines = step.lines
        commit = writing_commit(replace(lacking, base=original), self.plan, self.past)
        if commit is None:
            return False
        new = b"".join(sides.upstream.lines[lines.new_start : lines.new_end])
        self._in_base.append(Splice(lines.start, lines.end, new))
        self._left_out += new
        self.findings.lacking.append(lacking)
        note = f"left out: the fork never had `{lacking.title}`, from {cite(commit)}"
        self.findings.add(self.path, LEFT_OUT, note, sides.base.definition_at(lines.start))
        return True


def _goes_on_in_new_lines(
    sides: FileVersions, step: StatementChange, passage: Passage, stuck: Sequence[StatementChange]
) -> bool:
    """Whether an edited statement borders new code that would be carried. Together they may replace it."""
    carried = (one.span for one in passage.steps if one not in stuck and one.span.start == one.span.end)
    beside = (span for span in carried if span.start in (step.span.start, step.span.end))
    return step.edits and any(code_statements(sides.upstream, range(*span[2:])) for span in beside)


def _edited(source: Source, splices: Sequence[Splice]) -> bytes:
    """`splices` count lines."""
    offsets = source.offsets
    return spliced(source.data, {Splice(offsets[one.start], offsets[one.end], one.text) for one in splices})
