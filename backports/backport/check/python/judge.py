"""Weighs findings against the rest of the tree, since Python lets a name be defined far from where it seems to be."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence

from backport.check.context import Context, content, holders, lines_naming, lines_with
from backport.check.python.cache import trim
from backport.check.python.project import Location, Project
from backport.check.python.scopes import Class, Module
from backport.check.python.uses import BadUse, Doubt, find_uses
from backport.check.python.values import Inference
from backport.model.tree import Tree

SUFFIXES = (".py", ".pyi")
_MOST_FILES = 30
_DEFINES = rb"\b(?:def|class)\s+WORD\b|^\s*WORD\s*(?::|=\s|,?\s*$)|\.WORD\s*(?::[^=]+)?=(?!=)|\bdef\s.*[(,]\s*WORD\b"
_SETS_FROM_OUTSIDE = rb"(?<!\bself)\.WORD\s*(?::[^=]+)?=(?!=)|[\"']WORD[\"']"
_SETS_ON_SELF = rb"\bself\.WORD\s*(?::[^=]+)?=(?!=)"
_SETS_ON_MODULE = rb"(?<!\bself)\.WORD\s*=(?!=)|(?:has|set)attr\(.*[\"']WORD[\"']"
_KNOWS = _DEFINES + rb"|\.WORD\b|[\"']WORD[\"']|\bWORD="


class Judge:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.before = self._inference(context.before, context.adapter.root)
        self.after = self._inference(context.after, context.adapter.root)
        self.upstream = self._inference(context.upstream, context.adapter.upstream_root) if context.upstream else None

    def release(self) -> None:
        """Let go of parsed modules between files, so that memory does not grow with the size of a change."""
        for inference in filter(None, (self.before, self.after, self.upstream)):
            inference.forget()
        trim()

    def _inference(self, tree: Tree, root: str) -> Inference:
        return Inference(Project(tree, root, self.context.adapter.packages))

    def new_findings(
        self, module: Module, old_path: str, lines: Sequence[int], removed: Collection[str] = ()
    ) -> list[BadUse]:
        """What does not resolve on these lines now, and either did before the change or was not there.

        `removed` are the names that the change took away, for a module that only uses them.
        """
        first: dict[BadUse, BadUse] = {}
        for finding in find_uses(module, lines, self.after):
            first.setdefault(finding, finding)
        found = [finding for finding in first if finding.doubt is not Doubt.UNRESOLVED]
        if found:
            known = _findings_like(found, self.before, old_path)
            found = [finding for finding in found if finding not in known]
        likely = {finding: self._is_likely(finding) for finding in found}
        unsure = [finding for finding, verdict in likely.items() if verdict is None]
        excused = self._in_upstream(unsure, module.path)
        found = [finding for finding in found if likely[finding] or (finding in unsure and finding not in excused)]
        old = content(self.context.before, old_path) or b""
        for finding in (finding for finding in first if finding not in found and finding.doubt is not Doubt.NONE):
            if self._is_gone(finding) if finding.word in removed else self._is_upstreams_own(finding, old, module):
                found.append(finding)
        return found

    def _is_likely(self, finding: BadUse) -> bool | None:
        """None where only upstream can tell, by not having the same finding."""
        word, after = finding.word, self.context.after
        if finding.kind == "missing-module":
            return not self._was_imported(finding) and self._is_source_module(finding)
        if finding.kind in ("bad-call", "field-order"):
            return finding.doubt is Doubt.NONE or None
        if isinstance(finding.owner, Location):
            if not self.after.project.exists(finding.owner):
                return False
            if _anywhere(after, word, _SETS_ON_MODULE) or self._was_imported(finding):
                return False
            return finding.doubt is Doubt.NONE or None
        if self._is_set_from_outside(finding):
            return False
        definers = [path for path, data in holders(after, word, SUFFIXES) if _has(data, word, _DEFINES)]
        if definers and isinstance(finding.owner, Class) and self._relative_has(finding.owner, word):
            return False
        if finding.doubt is Doubt.OPEN or (definers and self.upstream):
            return None
        return True

    def _is_set_from_outside(self, finding: BadUse) -> bool:
        """Where another class has an attribute of this name, only a file that knows this class can mean this one."""
        after, word = self.context.after, finding.word
        setters = [
            (path, data) for path, data in holders(after, word, SUFFIXES) if _has(data, word, _SETS_FROM_OUTSIDE)
        ]
        if not setters or not isinstance(finding.owner, Class) or not _anywhere(after, word, _SETS_ON_SELF):
            return bool(setters)
        owner = finding.owner.node.name
        snake = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", owner).lower().encode()
        through_owner = rb"%b\.WORD\s*(?::[^=]+)?=(?!=)|setattr\(.*WORD" % re.escape(snake)
        if self.upstream:  # It settles the rest, by whether its own class has the attribute.
            return any(_has(data, word, through_owner) for _, data in setters)
        return any(path == finding.scope.module.path or _has(data, owner, rb"\bWORD\b") for path, data in setters)

    def _in_upstream(self, findings: Sequence[BadUse], path: str) -> Collection[BadUse]:
        """The findings that upstream's own code has too. Without that to compare with, all are excused."""
        if not findings or not self.upstream or not self.upstream.project.module(self.context.upstream_path(path)):
            return findings
        return _findings_like(findings, self.upstream, self.context.upstream_path(path))

    def _was_imported(self, finding: BadUse) -> bool:
        """Whether the fork already did without this module's source, as it does with one that is built or generated."""
        if not isinstance(finding.owner, Location):
            return False
        location = finding.owner if finding.kind == "missing-module" else finding.owner.child(finding.word)
        if self.before.project.exists(location):
            return False
        word = finding.word
        for path, data in list(holders(self.context.before, word, SUFFIXES))[:_MOST_FILES]:
            module = self.before.project.module(path) if _has(data, word, rb"\b(import|from)\b") else None
            lines = lines_naming(data, [word]) if module else []
            for other in find_uses(module, lines, self.before, guarded=True) if module else ():
                if isinstance(other.owner, Location) and location in (other.owner, other.owner.child(other.word)):
                    return True
        return False

    def _is_source_module(self, finding: BadUse) -> bool:
        """A private module that upstream has no source for either, such as `_C`, is built."""
        if not finding.word.startswith("_") or not self.upstream:
            return True
        location = self.upstream.project.locate(
            finding.symbol, 0, self.context.upstream_path(finding.scope.module.path)
        )
        return location is None or self.upstream.project.exists(location)

    def _relative_has(self, owner: Class, word: str) -> bool:
        """Whether a subclass has the attribute, itself or from another base. Then the use may well be on that."""
        paths = set()
        for subclass in self.descendants(owner):
            paths.add(subclass.module.path)
            if len(paths) > _MOST_FILES or self.after.lineage(subclass).has(word):
                return True
        return False

    def descendants(self, owner: Class) -> Iterator[Class]:
        """The classes that derive from this one after the change, however indirectly."""
        family, names = {owner.node.name}, [owner.node.name]
        while names:
            name = names.pop()
            for path, data in holders(self.context.after, name, SUFFIXES):
                if not re.search(rb"\bclass\s+\w+\s*\([^:]*\b%b\b" % re.escape(name.encode()), data):
                    continue
                for subclass in self._subclasses(path, name):
                    yield subclass
                    if subclass.node.name not in family:
                        family.add(subclass.node.name)
                        names.append(subclass.node.name)

    def _subclasses(self, path: str, name: str) -> list[Class]:
        module = self.after.project.module(path)
        classes = [
            b for bindings in (module.bindings.values() if module else ()) for b in bindings if isinstance(b, Class)
        ]
        return [c for c in classes if any(base.node.name == name for base in self.after.lineage(c).classes[1:])]

    def _is_upstreams_own(self, finding: BadUse, old: bytes, module: Module) -> bool:
        """Whether upstream defines a name that the fork has never heard of."""
        word, upstream = finding.word, self.upstream
        if upstream is None:
            return False
        if finding.kind == "missing-module":
            top = finding.symbol.partition(".")[0]
            if finding.doubt is not Doubt.UNRESOLVED or top in sys.stdlib_module_names or _has(old, top, rb"\bWORD\b"):
                return False
            location = upstream.project.locate(top, 0, self.context.upstream_path(module.path))
            return (
                location is not None
                and upstream.project.source_of(location) is not None
                and not self.after.project.exists(location)
                and not _anywhere(self.context.before, top, rb"^\s*(import|from)\s+WORD\b")
            )
        if "_" not in word.strip("_") or _has(old, word, _KNOWS) or _has(module.data, word, _DEFINES):
            return False
        if _anywhere(self.context.before, word, _KNOWS) or _anywhere(self.context.after, word, _DEFINES):
            return False
        return _anywhere(upstream.project.tree, word, _DEFINES)

    def _is_gone(self, finding: BadUse) -> bool:
        """Whether the last definition of an attribute went, and its name is too particular to be a library's too."""
        word = finding.word
        if finding.kind != "missing-attribute" or "_" not in word:
            return False
        if _anywhere(self.context.after, word, _DEFINES + b"|" + _SETS_FROM_OUTSIDE):
            return False
        upstream = self.context.upstream
        return upstream is None or _anywhere(upstream, word, _DEFINES) or not _anywhere(upstream, word, rb"\.WORD\b")


def _findings_like(findings: Iterable[BadUse], inference: Inference, path: str) -> set[BadUse]:
    module = inference.project.module(path)
    words = {finding.word for finding in findings}
    return set(find_uses(module, lines_naming(module.data, words), inference)) if module else set()


def _has(data: bytes, word: str, template: bytes) -> bool:
    lines = list(lines_with(data, word))
    return bool(lines) and any(map(re.compile(template.replace(b"WORD", re.escape(word.encode()))).search, lines))


def _anywhere(tree: Tree, word: str, template: bytes) -> bool:
    return any(_has(content(tree, path) or b"", word, template) for path in tree.search([word], SUFFIXES))
