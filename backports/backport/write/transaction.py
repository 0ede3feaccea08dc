"""Writes steps to a target: every file, record and commit, or none."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from backport.errors import BackportError, EnvironmentFault, InputError
from backport.model.paths import parents
from backport.model.steps import CommitRequest, Step
from backport.model.tree import File, Files
from backport.model.values import replace
from backport.read.target import Target
from backport.read.trees import CheckoutTree, GitTree, read_file
from backport.system import disk
from backport.write import guards
from backport.write.at_once import commit_at_once, needs_git_commit
from backport.write.commits import Committer, move_ref, writing_git
from backport.write.index import update_index
from backport.write.journal import Attempt, Intent, Item, Journal, fingerprint, interrupted
from backport.write.lock import locked


def preflight(target: Target, paths: Iterable[str], commit: bool) -> None:
    """Raise now what would stop the write, before a proof is paid for. It also refuses to commit uncommitted edits."""
    _check(target, set(paths), commit, edits_allowed=False)


def write(target: Target, steps: Sequence[Step]) -> list[str | None]:
    """Returns each step's commit, or None where there is none. A plain folder takes the files and makes no commit."""
    if not steps:
        return []
    planned_on = target.head
    steps = [step if target.git else replace(step, commit=None) for step in steps]
    with locked(target):
        if target.git and not target.onto and target.git.find_commit("HEAD") != planned_on:
            raise InputError("HEAD moved after the plan was made", where=str(target.folder), hint="Run it again.")
        for commit in {step.commit is not None for step in steps}:
            paths = {path for step in steps if (step.commit is not None) == commit for path in step.files}
            _check(target, paths, commit, edits_allowed=True)
        _check_expected(target, steps)
        commits = _Transaction(target, steps).run()
        target.refresh()
        return commits


def _check(target: Target, paths: set[str], commit: bool, *, edits_allowed: bool) -> None:
    if fault := interrupted(target):
        raise InputError(fault, where=str(target.folder))
    guards.check_paths(target, paths)
    if target.git:
        guards.check_repository(target, paths, commit, edits_allowed=edits_allowed)


def _check_expected(target: Target, steps: Sequence[Step]) -> None:
    state: dict[str, File | None] = {}
    for step in steps:
        for path in {*step.expected, *step.files}:
            now = state[path] if path in state else target.tree.load(path)
            if now not in ([step.expected[path]] if path in step.expected else [None, step.files[path]]):
                raise _edited(path)
        state |= step.files
        guards.check_shape(target, state, step.files)


def _edited(path: str) -> InputError:
    return InputError("was edited after the plan was made", where=path, hint="Run it again to plan with the edit.")


def _subject(request: CommitRequest) -> bytes:
    return request.message.strip().partition("\n")[0].encode(errors="surrogateescape")


class _Transaction:
    """Paths here are relative to the top of the work tree, or absolute for files outside the fork."""

    def __init__(self, target: Target, steps: Sequence[Step]) -> None:
        self.target = target
        self.steps = steps
        self.journal = Journal(target)
        self.attempts: list[Attempt] = []
        self.hidden = {target.prefix + path for path in self._hidden_paths()}
        self.writes = [self._disk_writes(step) for step in steps]
        sources = (target.top / path for files in self.writes for path in files if not path.startswith("/"))
        self.writes[0] |= {str(path.relative_to(target.top)): None for path in disk.stale_bytecode(sources)}
        self.first_steps = {path: step for step in reversed(steps) for path in step.files}
        self.on_disk = {path: self._first_seen(path) for files in self.writes for path in files}
        self.written: set[str] = set()
        self.in_hooks = False

    def _hidden_paths(self) -> set[str]:
        """Files that go into commits without passing through the work tree."""
        paths = {path for step in self.steps for path in step.files}
        if self.target.onto:
            return paths
        return paths & self.target.tree.hidden if isinstance(self.target.tree, CheckoutTree) else set()

    def _from_top(self, files: Files) -> dict[str, File | None]:
        return {self.target.prefix + path: file for path, file in files.items()}

    def _disk_writes(self, step: Step) -> dict[str, File | None]:
        files = {path: file for path, file in self._from_top(step.files).items() if path not in self.hidden}
        return files | {str(path.parent.resolve() / path.name): File(data) for path, data in step.outside.items()}

    def _first_seen(self, path: str) -> File | None:
        inner = path.removeprefix(self.target.prefix)
        step = self.first_steps.get(inner)
        return step.expected[inner] if step and inner in step.expected else self._read(path)

    def _read(self, path: str) -> File | None:
        behind_link = not path.startswith("/") and any((self.target.top / f).is_symlink() for f in parents(path))
        return None if behind_link else read_file(self.target.top / path)

    def run(self) -> list[str | None]:
        intent = self._intent()
        try:
            self.journal.open(intent)
            commits = self._write_steps(intent)
            disk.flush((self.target.top / path).parent for path in self.on_disk)
            self.journal.close()
        except BaseException as error:
            self._roll_back(error)
            raise
        self.journal.sweep()
        deleted = (path for path, file in self.on_disk.items() if not file)
        inner = (folder for path in deleted for folder in parents(path.removeprefix(self.target.prefix)))
        disk.remove_if_empty(self.target.folder / folder for folder in inner)
        return commits

    def _intent(self) -> Intent:
        target = self.target
        items = {path: Item(os.fsencode(path), bool(file), set(), None) for path, file in self.on_disk.items()}
        for files in self.writes:
            for path, file in files.items():
                items[path].versions.add(fingerprint(file))
                items[path].last = file.data if file and items[path].existed else None
        folders = {folder for path in items for folder in parents(path) if folder}
        new_folders = [os.fsencode(folder) for folder in folders if not (target.top / folder).is_dir()]
        intent = Intent(list(items.values()), new_folders, base=target.head, new_ref=bool(target.onto))
        if target.onto:
            intent.ref = os.fsencode(f"refs/heads/{target.branch}")
        elif any(step.commit for step in self.steps):
            assert isinstance(target.tree, CheckoutTree)
            target.tree.forget()
            staged = target.tree.index.entries
            paths = (path for step in self.steps if step.commit for path in step.files)
            intent.ref = writing_git(target).attempt("symbolic-ref", "--quiet", "HEAD").out.strip() or b"HEAD"
            intent.staged = {os.fsencode(target.prefix + path): staged.get(path) for path in paths}
            intent.hidden = [os.fsencode(path) for path in self.hidden]
        return intent

    def _write_steps(self, intent: Intent) -> list[str | None]:
        target, git = self.target, writing_git(self.target)
        if not intent.ref:
            self._write_files(*self.writes)
            return [None] * len(self.steps)
        if target.onto:
            return self._commit_at_once(os.fsdecode(intent.ref), None)
        on_disk = [files for step, files in zip(self.steps, self.writes, strict=True) if step.commit]
        on_disk = [{path: file for path, file in files.items() if not path.startswith("/")} for files in on_disk]
        commits = self._commit_each() if needs_git_commit(git, on_disk) else self._commit_at_once("HEAD", target.head)
        assert target.git and target.git_folder
        tip = GitTree(target.git, next(commit for commit in reversed(commits) if commit))
        changes = {path: tip.entry(path) for path in map(os.fsdecode, intent.staged)}
        update_index(git, target.git_folder, self.journal.folder, changes, self.hidden)
        return commits

    def _commit_at_once(self, ref: str, old: str | None) -> list[str | None]:
        wanted = [(self._from_top(step.files), step.commit) for step in self.steps if step.commit]
        made = commit_at_once(self.target, wanted)
        self._write_files(*self.writes)
        for path in {path for files, _ in wanted for path in files} - self.hidden:
            self._check_unedited(path)
        self.journal.note([Attempt(made[-1].tree, _subject(wanted[-1][1]), made[-1].id)])
        move_ref(writing_git(self.target), ref, made[-1].id, old, "apply")
        ids = (commit.id for commit in made)
        return [next(ids) if step.commit else None for step in self.steps]

    def _commit_each(self) -> list[str | None]:
        committer, commits = Committer(self.target, self.journal.folder), []
        for step, files in zip(self.steps, self.writes, strict=True):
            self._write_files(files)
            commits.append(self._commit(committer, step.files, step.commit) if step.commit else None)
        return commits

    def _write_files(self, *writes: Files) -> None:
        """Leaves each file as the last of these writes has it. Deletions go first, since they may make room."""
        top, last = self.target.top, {path: file for files in writes for path, file in files.items()}
        changed = {path: file for path, file in sorted(last.items()) if file != self.on_disk[path]}
        for path in (path for path, file in changed.items() if not file):
            self._check_unedited(path)
            (top / path).unlink()
            self._note_written(path, None)
        new = {path: file for path, file in changed.items() if file}
        disk.flush_drafts([self._write_draft(path, file) for path, file in new.items()])
        for path, file in new.items():
            self._check_unedited(path)
            disk.put_draft(top / path)
            self._note_written(path, file)

    def _write_draft(self, path: str, file: File) -> Path:
        if not path.startswith("/"):
            guards.check_no_links(self.target.top, parents(path))
        old = self.on_disk[path]
        return disk.write_draft(self.target.top / path, file, keep_mode=bool(old and old.mode == file.mode))

    def _note_written(self, path: str, file: File | None) -> None:
        self.on_disk[path] = file
        self.written.add(path)

    def _check_unedited(self, path: str) -> None:
        if fingerprint(self._read(path)) != fingerprint(self.on_disk[path]):
            raise _edited(path.removeprefix(self.target.prefix))

    def _commit(self, committer: Committer, files: Files, request: CommitRequest) -> str:
        files, parent = self._from_top(files), committer.tip
        tree = committer.stage(files, self.hidden)
        for path in files.keys() - self.hidden:
            self._check_unedited(path)
        attempt = Attempt(tree, _subject(request))
        self.attempts.append(attempt)
        self.journal.note(self.attempts)
        self.in_hooks = True
        commit = committer.commit(request)
        made_tree, *made_parents = committer.git.text("rev-parse", f"{commit}^{{tree}}", f"{commit}^@").split()
        if made_parents != ([parent] if parent else []):
            raise InputError("HEAD moved during the commit", where=str(self.target.folder), hint="See `git log`.")
        attempt.commit = commit
        self.journal.note(self.attempts)
        if made_tree != tree:
            hint = "What was proven and recorded has to be what is committed. Use --no-commit, and commit by hand."
            raise EnvironmentFault("a commit hook changed the content of the commit", hint=hint)
        self.in_hooks = False
        return commit

    def _roll_back(self, cause: BaseException) -> None:
        from backport.write.undo import undo

        if not self.journal.is_open():
            self.journal.sweep()
            return
        try:
            outcome = undo(self.journal, self.written if self.in_hooks else ())
        except (OSError, BackportError) as error:
            message = f"the write failed ({cause or 'interrupted'}), and so did undoing it ({error})"
            raise EnvironmentFault(message, hint="Mend the cause, then run `backport abort`.") from cause
        if isinstance(cause, OSError):
            where = Path(os.fsdecode(cause.filename2 or cause.filename or self.target.folder))
            where = where.parent if where.name.startswith(disk.DRAFT) else where
            message = f"cannot be written: {cause.strerror or cause}"
            raise EnvironmentFault(message, where=str(where), hint="The target is as it was.") from cause
        if isinstance(cause, BackportError) and outcome.kept and self.in_hooks:
            cause.hint = f"{cause.hint} The files as the hook left them are in {outcome.kept}."
