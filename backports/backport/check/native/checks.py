"""Runs the C, C++ and CUDA checks: the headers and identifiers that a change starts to use, or takes away."""

from __future__ import annotations

import bisect
import posixpath
import re
from collections.abc import Iterator, Sequence

from backport.check.context import Context, Touched, content
from backport.check.native.syntax import check_syntax
from backport.check.native.text import INCLUDE, WORD, code_of, declares, mentions
from backport.model.roles import is_test
from backport.model.tree import Tree
from backport.result import Problem
from backport.syntax.languages import CPP, CUDA, language_of
from backport.syntax.outline import Definition, outline

SOURCES = (*CPP.suffixes, *CUDA.suffixes, ".inc", ".inl", ".ipp", ".tcc", ".def", ".cl", ".in", ".src")
# Names also come from generators and from compiler options.
_BUILD_FILES = (".td", ".cmake", "CMakeLists.txt", "meson.build", "setup.py", "Makefile", ".proto")
_QUALIFIER = re.compile(rb"(?:(\w+)\s*::\s*)(?:\w+\s*::\s*)*$|(\.|->|::)\s*(?:template\s+)?$")
_LIBRARY_NAMESPACES = frozenset({"std", "cuda", "cub", "thrust", "at", "c10", "torch", "llvm", "mlir", "sycl"})
_LIBRARY_NAME = re.compile(
    r"_|(aligned|atomic|clock|dl|get|make|posix|pthread|sched|sem|shm|omp|numa|static|va|vld|vst|vec|vget|vdup|cpu)_"
    r"|v\w+_[fsu]\d+$|sv\w+_[bfsu]+\d+|\w+_(t|r|s|cast)$"
)
_NEEDS_NO_DECLARATION = re.compile(rb"^\s*#\s*(include|pragma|error|warning|ifn?def|undef)|\bdefined\b|__has_include")
_OPTIONAL_HEADER = re.compile(rb'__has_include\s*\(\s*[<"]([^>"]+)')
_MOST_WORDS = 400


def check_native(files: Sequence[Touched], context: Context) -> list[Problem]:
    problems: list[Problem] = []
    for file in files:
        language = language_of(file.path)
        if file.new is not None and language and file.new_lines:
            problems += check_syntax(file, language) or [
                *_missing_headers(file, context),
                *_missing_identifiers(file, files, context),
            ]
    for file in files:
        if file.old is not None and not is_test(file.path):
            problems += _still_used(file, context)
    return problems


def _missing_headers(file: Touched, context: Context) -> Iterator[Problem]:
    """The project's own headers that the change starts to include, and that the fork lacks."""
    new = file.new or b""
    known = {found[2] for found in INCLUDE.finditer(file.old or b"")} | set(_OPTIONAL_HEADER.findall(new))
    for found in INCLUDE.finditer(new):
        name = found[2].decode(errors="replace")
        if (
            found[2] in known
            or b"#" not in code_of(new)[found.start() : found.end()]
            or _has_header(context.after, name)
        ):
            continue
        if context.upstream:
            is_own = _has_header(context.upstream, name) and (found[1] == b'"' or "/" in name)
        else:
            folder = name.rpartition("/")[0].lstrip("./")
            is_own = found[1] == b'"' and (not folder or any(f"/{folder}/" in f"/{p}" for p in context.after.paths()))
        # One that the fork includes already, without having it, comes from a library or from the build.
        if is_own and (
            _has_header(context.before, name) or not context.before.search([f'"{name}"', f"<{name}>"], SOURCES)
        ):
            line = new.count(b"\n", 0, found.start()) + 1
            message = f"the fork has no header `{name}`"
            yield Problem(kind="missing-header", message=message, path=file.path, line=line, symbol=name)


def _has_header(tree: Tree, name: str) -> bool:
    tail = "/" + re.sub(r"^(\.\./)+", "", posixpath.normpath(name))
    endings = (tail, f"{tail}.in", f"{tail}.src")
    return any(f"/{path}".endswith(endings) for path in tree.paths())


def _missing_identifiers(file: Touched, files: Sequence[Touched], context: Context) -> Iterator[Problem]:
    """The project's own names that the written lines use, and that nothing in the fork declares."""
    lines = code_of(file.new or b"").split(b"\n")
    known = set(WORD.findall(code_of(file.old or b"")))
    functions = _Functions(file)
    judged: set[tuple[bytes, str | None]] = set()
    for number in (line for edit in file.edits for line in range(edit.new_start + 1, edit.new_end + 1)):
        text = lines[number - 1] if number <= len(lines) else b""
        if _NEEDS_NO_DECLARATION.search(text):
            continue
        for found in WORD.finditer(text):
            word, function = found[0].decode(), functions.around(number)
            key = (found[0], function.name if function else None)
            if key in judged or len(judged) > _MOST_WORDS:
                continue
            judged.add(key)
            qualifier = _QUALIFIER.search(text[max(found.start() - 100, 0) : found.start()])
            if not qualifier and function and functions.lacks_local(function, word):
                message = f"`{word}` is not declared in the fork's `{function.name}`"
            elif found[0] not in known and _is_missing(word, qualifier, text[found.end() :], file, files, context):
                message = f"nothing in the fork declares `{word}`"
                known.add(found[0])
            else:
                continue
            where = function.name if function else None
            yield Problem(
                kind="missing-identifier", message=message, path=file.path, line=number, symbol=word, definition=where
            )


class _Functions:
    """The functions of a result beside upstream's, which tell a local variable from any other name."""

    def __init__(self, file: Touched) -> None:
        self.file = file
        every = outline(file.path, file.new or b"")
        followed = zip(every, [*every[1:], None], strict=False)
        self.innermost = [one for one, other in followed if other is None or other.start_byte >= one.end_byte]

    def around(self, line: int) -> Definition | None:
        index = bisect.bisect_right(self.innermost, line, key=lambda function: function.first_line) - 1
        return self.innermost[index] if index >= 0 and self.innermost[index].last_line >= line else None

    def lacks_local(self, function: Definition, word: str) -> bool:
        """Whether upstream's function declared this name before the fix, and the fork's has never had it."""
        file, theirs = self.file, self.file.upstream_old or b""
        if declares((file.new or b"")[function.start_byte : function.end_byte], word):
            return False
        originals, ours = (_bodies(file.path, data, function.name) for data in (theirs, file.old or b""))
        if not originals or not ours or any(mentions(body, word) for body in ours):
            return False
        return all(declares(body, word) for body in originals)


def _bodies(path: str, data: bytes, name: str) -> list[bytes]:
    return [data[found.start_byte : found.end_byte] for found in outline(path, data) if found.name == name]


def _is_missing(
    word: str, qualifier: re.Match[bytes] | None, rest: bytes, file: Touched, files: Sequence[Touched], context: Context
) -> bool:
    """Whether a name that is new to the file is the project's, and the fork has never heard of it."""
    namespace = (qualifier[1] or b"").decode() if qualifier else ""
    if len(word) < 3 or namespace in _LIBRARY_NAMESPACES or any(declares(other.new or b"", word) for other in files):
        return False
    if _is_mentioned(context.before, word) or context.after.search([word], _BUILD_FILES):
        return False
    if declares(file.upstream_old or b"", word):
        return True
    if context.upstream:
        written = {context.upstream_path(other.path) for other in files}
        others = (path for path in context.upstream.search([word], SOURCES) if path not in written or path != file.path)
        return any(declares(content(context.upstream, path) or b"", word) for path in others)
    if namespace:
        return bool(context.before.search([f"namespace {namespace} ", f"namespace {namespace}\n"], SOURCES))
    if qualifier or "_" not in word or _LIBRARY_NAME.match(word):
        return False
    if word.isupper():
        return bool(context.before.search([f"#define {word.partition('_')[0]}_"], SOURCES))
    return word.islower() and rest.lstrip()[:1] in (b"(", b"<") and b"using namespace" not in (file.new or b"")


def _is_mentioned(tree: Tree, word: str) -> bool:
    return any(mentions(content(tree, path) or b"", word) for path in tree.search([word], SOURCES))


def _still_used(file: Touched, context: Context) -> Iterator[Problem]:
    """Headers, macros, functions and types that are gone while other code names them."""
    after, old = context.after, file.old or b""
    if file.old_path != file.path or file.new is None:
        for path in after.search([posixpath.basename(file.old_path)], SOURCES):
            data = content(after, path) or b""
            for found in INCLUDE.finditer(data):
                name = found[2].decode(errors="replace")
                if f"/{file.old_path}".endswith("/" + name.lstrip("./")) and not _has_header(after, name):
                    yield _still_used_problem(path, data.count(b"\n", 0, found.start()) + 1, name)
    lines = code_of(old).split(b"\n")
    removed = b"\n".join(line for edit in file.edits for line in lines[edit.start : edit.end])
    defined = {found.name.rpartition(".")[2] for found in outline(file.old_path, old)} if removed.strip() else set()
    gone = {word.decode() for word in re.findall(rb"#\s*define\s+(\w+)", removed)}
    gone |= defined.intersection(word.decode() for word in WORD.findall(removed))
    for word in sorted(gone)[:_MOST_WORDS]:
        if declares(file.new or b"", word) or not declares(removed, word) or ("_" not in word and word.islower()):
            continue
        holders = {path: content(after, path) or b"" for path in after.search([word], SOURCES)}
        if any(declares(data, word) for data in holders.values()) or after.search([word], _BUILD_FILES):
            continue
        if context.upstream and _is_mentioned(context.upstream, word) and not _is_declared(context.upstream, word):
            continue
        pattern = re.compile(rb"^(?![ \t]*#[ \t]*(?:if|elif|undef)).*\b%b\b" % word.encode(), re.MULTILINE)
        for path, data in holders.items():
            if not is_test(path) and (use := pattern.search(code_of(data))):
                yield _still_used_problem(path, data.count(b"\n", 0, use.start()) + 1, word)


def _is_declared(tree: Tree, word: str) -> bool:
    return any(declares(content(tree, path) or b"", word) for path in tree.search([word], SOURCES))


def _still_used_problem(path: str, line: int, name: str) -> Problem:
    message = f"this code relies on what the change takes away: `{name}`"
    return Problem(kind="still-used", message=message, path=path, line=line, symbol=name)
