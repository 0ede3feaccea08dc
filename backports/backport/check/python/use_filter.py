"""Decides which bad uses a change is to blame for.

Python lets a name be defined far from its class or module, so each use is weighed against the rest of the tree.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence

from backport.check.context import Context, content, files_with_word, lines_naming, lines_with
from backport.check.python.cache import trim
from backport.check.python.project import Location, Project
from backport.check.python.scopes import Class, Module
from backport.check.python.uses import BadUse, Doubt, find_bad_uses
from backport.check.python.values import Inference
from backport.model.tree import Tree

SUFFIXES = (".py", ".pyi")
_MOST_FILES = 30
# Regular expressions for one line, in which WORD stands for the name that is looked for.
_DEFINES = rb"\b(?:def|class)\s+WORD\b|^\s*WORD\s*(?::|=\s|,?\s*$)|\.WORD\s*(?::[^=]+)?=(?!=)|\bdef\s.*[(,]\s*WORD\b"
_SETS_FROM_OUTSIDE = rb"(?<!\bself)\.WORD\s*(?::[^=]+)?=(?!=)|[\"']WORD[\"']"
_SETS_ON_SELF = rb"\bself\.WORD\s*(?::[^=]+)?=(?!=)"
_SETS_ON_MODULE = rb"(?<!\bself)\.WORD\s*=(?!=)|(?:has|set)attr\(.*[\"']WORD[\"']"
_MENTIONS = _DEFINES + rb"|\.WORD\b|[\"']WORD[\"']|\bWORD="


class UseFilter:
    """Compares the fork after the change with the fork before it, and with upstream's tree if that is at hand."""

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

    def new_bad_uses(
        self, module: Module, old_path: str, lines: Sequence[int], removed: Collection[str] = ()
    ) -> list[BadUse]:
        """The uses on these lines that do not resolve now, and that either did before the change or are new.

        `removed` are the names that the change took away, for a module that only uses them.
        """
        uses = list(dict.fromkeys(find_bad_uses(module, lines, self.after)))
        found = self._real_and_new([use for use in uses if use.doubt is not Doubt.UNRESOLVED], module.path, old_path)
        # A doubtful use still counts if its name is one that the change removes, or that only upstream defines.
        old = content(self.context.before, old_path) or b""
        for use in [use for use in uses if use not in found and use.doubt is not Doubt.NONE]:
            if self._is_gone(use) if use.word in removed else self._is_upstreams_own(use, old, module):
                found.append(use)
        return found

    def _real_and_new(self, uses: list[BadUse], path: str, old_path: str) -> list[BadUse]:
        """The uses that the file did not have before, and that neither the fork nor upstream explains."""
        earlier = _bad_uses_of_same_words(uses, self.before, old_path) if uses else set()
        is_real = {use: self._is_real(use) for use in uses if use not in earlier}
        unsure = [use for use in is_real if is_real[use] is None]
        excused = self._also_in_upstream(unsure, path)
        return [use for use in is_real if is_real[use] or (use in unsure and use not in excused)]

    def _is_real(self, use: BadUse) -> bool | None:
        """Whether nothing else in the fork explains the use. None if only a comparison with upstream can tell."""
        word, after = use.word, self.context.after
        if use.kind == "missing-module":
            return not self._was_imported(use) and self._is_source_module(use)
        if use.kind in ("bad-call", "field-order"):
            return use.doubt is Doubt.NONE or None
        if isinstance(use.owner, Location):
            if not self.after.project.exists(use.owner):
                return False
            if _any_file_has_line(after, word, _SETS_ON_MODULE) or self._was_imported(use):
                return False
            return use.doubt is Doubt.NONE or None
        if self._is_set_from_outside(use):
            return False
        definers = [path for path, data in files_with_word(after, word, SUFFIXES) if _has_line(data, word, _DEFINES)]
        if definers and isinstance(use.owner, Class) and self._subclass_has(use.owner, word):
            return False
        if use.doubt is Doubt.OPEN or (definers and self.upstream):
            return None
        return True

    def _is_set_from_outside(self, use: BadUse) -> bool:
        """Whether some code sets the attribute on an object other than `self`, which may be of this class.

        Where another class has an attribute of this name, only a file that names this class counts.
        """
        after, word = self.context.after, use.word
        setters = [
            (path, data)
            for path, data in files_with_word(after, word, SUFFIXES)
            if _has_line(data, word, _SETS_FROM_OUTSIDE)
        ]
        if not setters or not isinstance(use.owner, Class) or not _any_file_has_line(after, word, _SETS_ON_SELF):
            return bool(setters)
        owner = use.owner.node.name
        snake = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", owner).lower().encode()
        through_owner = rb"%b\.WORD\s*(?::[^=]+)?=(?!=)|setattr\(.*WORD" % re.escape(snake)
        if self.upstream:  # Other setters are ignored, since upstream's class shows whether the attribute is needed.
            return any(_has_line(data, word, through_owner) for _, data in setters)
        return any(path == use.scope.module.path or _has_line(data, owner, rb"\bWORD\b") for path, data in setters)

    def _also_in_upstream(self, uses: Sequence[BadUse], path: str) -> Collection[BadUse]:
        """The uses that do not resolve in upstream's own file either. Without that file, all of them."""
        if not uses or not self.upstream or not self.upstream.project.module(self.context.upstream_path(path)):
            return uses
        return _bad_uses_of_same_words(uses, self.upstream, self.context.upstream_path(path))

    def _was_imported(self, use: BadUse) -> bool:
        """Whether the fork already did without this module's source, as it does with one that is built or generated."""
        if not isinstance(use.owner, Location):
            return False
        location = use.owner if use.kind == "missing-module" else use.owner.child(use.word)
        if self.before.project.exists(location):
            return False
        word = use.word
        for path, data in list(files_with_word(self.context.before, word, SUFFIXES))[:_MOST_FILES]:
            module = self.before.project.module(path) if _has_line(data, word, rb"\b(import|from)\b") else None
            lines = lines_naming(data, [word]) if module else []
            for other in find_bad_uses(module, lines, self.before, guarded=True) if module else ():
                if isinstance(other.owner, Location) and location in (other.owner, other.owner.child(other.word)):
                    return True
        return False

    def _is_source_module(self, use: BadUse) -> bool:
        """Whether the missing module should have a source file. One like `_C`, which upstream lacks too, is built."""
        if not use.word.startswith("_") or not self.upstream:
            return True
        location = self.upstream.project.locate(use.symbol, 0, self.context.upstream_path(use.scope.module.path))
        return location is None or self.upstream.project.exists(location)

    def _subclass_has(self, owner: Class, word: str) -> bool:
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
            for path, data in files_with_word(self.context.after, name, SUFFIXES):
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

    def _is_upstreams_own(self, use: BadUse, old: bytes, module: Module) -> bool:
        """Whether upstream defines a name that the fork has never heard of."""
        word, upstream = use.word, self.upstream
        if upstream is None:
            return False
        if use.kind == "missing-module":
            top = use.symbol.partition(".")[0]
            if use.doubt is not Doubt.UNRESOLVED or top in sys.stdlib_module_names or _has_line(old, top, rb"\bWORD\b"):
                return False
            location = upstream.project.locate(top, 0, self.context.upstream_path(module.path))
            return (
                location is not None
                and upstream.project.source_of(location) is not None
                and not self.after.project.exists(location)
                and not _any_file_has_line(self.context.before, top, rb"^\s*(import|from)\s+WORD\b")
            )
        if "_" not in word.strip("_") or _has_line(old, word, _MENTIONS) or _has_line(module.data, word, _DEFINES):
            return False
        if _any_file_has_line(self.context.before, word, _MENTIONS) or _any_file_has_line(
            self.context.after, word, _DEFINES
        ):
            return False
        return _any_file_has_line(upstream.project.tree, word, _DEFINES)

    def _is_gone(self, use: BadUse) -> bool:
        """Whether the last definition of an attribute went, and its name is too particular to be a library's too."""
        word = use.word
        if use.kind != "missing-attribute" or "_" not in word:
            return False
        if _any_file_has_line(self.context.after, word, _DEFINES + b"|" + _SETS_FROM_OUTSIDE):
            return False
        upstream = self.context.upstream
        return (
            upstream is None
            or _any_file_has_line(upstream, word, _DEFINES)
            or not _any_file_has_line(upstream, word, rb"\.WORD\b")
        )


def _bad_uses_of_same_words(uses: Iterable[BadUse], inference: Inference, path: str) -> set[BadUse]:
    """The bad uses in another version of the file, on the lines that name the same words."""
    module = inference.project.module(path)
    words = {use.word for use in uses}
    return set(find_bad_uses(module, lines_naming(module.data, words), inference)) if module else set()


def _has_line(data: bytes, word: str, template: bytes) -> bool:
    """Whether a line matches the regular expression `template`, with this word in place of WORD."""
    lines = list(lines_with(data, word))
    return bool(lines) and any(map(re.compile(template.replace(b"WORD", re.escape(word.encode()))).search, lines))


def _any_file_has_line(tree: Tree, word: str, template: bytes) -> bool:
    return any(_has_line(content(tree, path) or b"", word, template) for path in tree.search([word], SUFFIXES))
