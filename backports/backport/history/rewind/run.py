"""Plans a stopped fix again, after rewinding its conflicts, its missing files and its missing names."""

from __future__ import annotations

from backport.adapt.paths import fork_path
from backport.history.edits import edits_of
from backport.history.explain import Past
from backport.history.rewind.files import FileRewind, Findings, cite
from backport.history.rewind.hooks import adds_uncalled_method
from backport.history.rewind.moved import former_file, has_edited_definitions
from backport.history.rewind.older import commit_after_file, older_values, replacing_commit
from backport.history.rewind.renamed import former_name, with_former_name
from backport.history.rewind.traces import has_trace
from backport.merge.passages import changes_code
from backport.merge.sides import FileVersions
from backport.merge.steps import only_imports
from backport.model.adapter import NO_ADAPTER
from backport.model.change import Change, FileChange
from backport.model.outcome import Conflict
from backport.model.roles import is_example, is_product
from backport.model.values import replace
from backport.plan.build import with_merge
from backport.plan.carry import carry_changes
from backport.plan.model import Plan
from backport.result import LEFT_OUT
from backport.syntax.lines import split_lines
from backport.syntax.source import Source, read_source
from backport.syntax.tokens import lexicon_of

_MOST_ROUNDS = 5


def rewound_plan(plan: Plan, past: Past) -> Plan | None:
    """A plan that has no conflict, passes the static checks and writes something. None if history gives none."""
    is_one_commit = len(plan.fix.changes) == len(plan.changes) == 1 and not plan.found.older_version
    if not past.ledger.commits or not is_one_commit or not all(file.has_images for file in plan.changes[0].files):
        return None
    if len(plan.changes[0].files) < sum(file.path not in plan.found.left_out for file in plan.fix.changes[0].files):
        return None  # One of the adapter's rules stopped a file.
    rewind, attempt = _Rewind(plan, past), plan
    for _ in range(_MOST_ROUNDS):
        if not (rewind.conflicts(attempt) if attempt.conflicts else rewind.names(attempt)):
            return None
        attempt = with_merge(plan, carry_changes(rewind.changes, plan.tree, NO_ADAPTER))
        if not attempt.conflicts and not attempt.found.check_failures:
            return rewind.finished(attempt)
    return None


class _Rewind:
    """The fix's files as they are rewound so far, by upstream's paths. `relocated` are those with a new target."""

    def __init__(self, plan: Plan, past: Past) -> None:
        self.plan, self.past, self.findings = plan, past, Findings()
        originals = (file for file in plan.fix.changes[0].files if file.path not in plan.found.left_out)
        paths = (file.old_path or file.path for file in originals)
        self.files = dict(zip(paths, plan.changes[0].files, strict=True))
        self.relocated: list[str] = []

    @property
    def changes(self) -> list[Change]:
        """A relocated file is a change of its own, since the fix may edit its new target too."""
        in_place = tuple(file for path, file in self.files.items() if path not in self.relocated)
        groups = [in_place, *((self.files[path],) for path in self.relocated)]
        return [replace(self.plan.changes[0], files=files) for files in groups if files]

    def conflicts(self, attempt: Plan) -> bool:
        """Rewinds every conflict. Returns whether that was possible."""
        by_file: dict[tuple[str | None, str], list[Conflict]] = {}
        for conflict in attempt.conflicts:
            if conflict.kind != "not-tried":
                by_file.setdefault((self._upstream_path(conflict), conflict.path), []).append(conflict)
        if len({source for source, _ in by_file}) < len(by_file):
            return False
        return all(source and self._file(source, path, found) for (source, path), found in by_file.items())

    def _upstream_path(self, conflict: Conflict) -> str | None:
        wanted = conflict.upstream_path
        found = [path for path, file in self.files.items() if wanted and wanted in (path, file.old_path)]
        return found[0] if len(found) == 1 else None

    def _file(self, source: str, path: str, conflicts: list[Conflict]) -> bool:
        file, fork, lexicon = self.files[source], self.plan.tree.read(path), lexicon_of(path)
        if fork and file.new_path is None:
            return self._delete_older_file(source, path, fork.data)
        if fork is None and file.old_path == file.new_path and self._relocate(source):
            return True
        if fork and file.old_path == file.new_path and self._replace_older_values(source, path, fork.data, conflicts):
            return True
        if lexicon is None or file.old_path != file.new_path:
            return False
        rewind = FileRewind(self.plan, self.past, self.findings, file, lexicon, path, source)
        if fork is None:
            return source not in self.relocated and rewind.is_newer_file() and bool(self.files.pop(source))
        rewound = rewind.without_conflicts(conflicts, fork.data)
        self.files[source] = rewound or file
        return rewound is not None

    def _delete_older_file(self, source: str, path: str, fork: bytes) -> bool:
        commit = commit_after_file(source, fork, self.past) if path == self.files[source].path else None
        if commit:
            self.files[source] = replace(self.files[source], old=fork)
            self.findings.add_older_text(path, commit)
        return commit is not None

    def _replace_older_values(self, source: str, path: str, fork: bytes, conflicts: list[Conflict]) -> bool:
        """Settles conflicts such as a version that upstream raised twice, in a file of any language."""
        file = self.files[source]
        old, settled = split_lines(file.old or b""), False
        spans = [conflict.base_lines for conflict in conflicts if conflict.base_lines]
        for lines, line, text in reversed(list(older_values(file.old or b"", file.new or b"", fork))):
            is_in_conflict = any(first <= lines.end and lines.start < last for first, last in spans)
            if is_in_conflict and (commit := replacing_commit(source, text, self.past)):
                old[lines.start : lines.end], settled = [text], True
                self.findings.add_older_text(path, commit, None, line + 1)
        self.files[source] = replace(file, old=b"".join(old))
        return settled

    def _relocate(self, source: str) -> bool:
        file = self.files[source]
        blocks = edits_of(Change((file,)))[0].blocks
        lines = [line for block in blocks for line in (*block.above, *block.removed, *block.below)]
        found = None if source in self.relocated else former_file(source, lines, self.plan, self.past)
        if found is None:
            return False
        path = fork_path(found[0], self.plan.adapter, self.plan.tree)
        fork = self.plan.tree.read(path)
        if fork is None or not has_edited_definitions(fork.data, file):
            return False
        self.files[source] = replace(file, old_path=path, new_path=path)
        self.relocated.append(source)
        self.findings.add(path, "former-file", f"upstream moved this code to {source} in {cite(found[1])}")
        return True

    def names(self, attempt: Plan) -> bool:
        """Gives each name that the checks miss its earlier form. Returns whether all of them had one."""
        sources = {file.path: path for path, file in self.files.items()}
        for problem in {(one.path, one.symbol): one for one in attempt.found.check_failures}.values():
            path = problem.path or ""
            found = former_name(problem, sources.get(path, path), self.past)
            if found is None:
                return False
            name, former, commit = found
            self.files = {source: _renamed(file, name, former) for source, file in self.files.items()}
            note = f"upstream renamed `{former}` to `{name}` in {cite(commit)}"
            self.findings.add(path, "former-name", note, problem.definition, problem.line)
        return bool(attempt.found.check_failures)

    def finished(self, attempt: Plan) -> Plan | None:
        """The plan with the findings among its hunks, unless what was left out may concern the fork after all."""
        upstream = self.plan.changes[0].tree
        if not attempt.files or self.past.ledger.reader.ran_out:
            return None
        if any(hunk.rule == "older-text" for hunk in self.findings.hunks) and adds_uncalled_method(attempt):
            return None
        leaves_out = any(hunk.rule == LEFT_OUT for hunk in self.findings.hunks)
        if leaves_out and not any(_edits_existing_code(path, attempt) for path in attempt.files):
            return None
        if any(
            upstream is None or has_trace(one, attempt.after, upstream) for one in dict.fromkeys(self.findings.lacking)
        ):
            return None
        adapted = [hunk for hunk in self.plan.found.hunks if hunk.method == "adapted"]
        hunks = [
            next((one for one in adapted if (one.path, one.line) == (hunk.path, hunk.line)), hunk)
            for hunk in attempt.found.hunks
        ]
        return replace(attempt, found=replace(attempt.found, hunks=[*hunks, *self.findings.hunks]))


def _renamed(file: FileChange, name: str, former: str) -> FileChange:
    lexicon = lexicon_of(file.path)
    if lexicon is None:
        return file
    old, new = (with_former_name(lexicon, text or b"", name, former) for text in (file.old, file.new))
    return replace(file, old=old, new=new)


def _edits_existing_code(path: str, attempt: Plan) -> bool:
    """Whether the plan changes the product's code in this file, beyond examples, imports and new definitions."""
    before, after, lexicon = attempt.tree.read(path), attempt.files[path], lexicon_of(path)
    if not (before and after and lexicon and is_product(path)) or is_example(path):
        return False
    old, new = read_source(lexicon, before.data), read_source(lexicon, after.data)
    sides = FileVersions(old, new, old)
    spans = (one.span for one in sides.passages if changes_code(sides, one) and not only_imports(old, new, one.span))
    return any(span.start < span.end or _is_in_function(old, span.start) for span in spans)


def _is_in_function(source: Source, index: int) -> bool:
    scope = source.scope_of(index, index)
    return scope is not None and scope.outermost_function is not None
