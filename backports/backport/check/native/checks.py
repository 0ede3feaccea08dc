"""Runs the C, C++ and CUDA checks: the headers and identifiers that a change starts to use, or takes away."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence

from backport.check.context import Context, Touched, content
from backport.check.native.calls import bad_calls
from backport.check.native.duplicates import new_duplicates
from backport.check.native.includes import Includes, IncludesOfTrees
from backport.check.native.locals import undeclared_locals
from backport.check.native.scopes import is_declared_at
from backport.check.native.syntax import check_syntax
from backport.check.native.text import (
    MOST_WORDS,
    SOURCES,
    WORD,
    Qualifier,
    code_of,
    declares,
    includes_in,
    introduces,
    mentions,
    offsets_of,
    qualifier_at,
)
from backport.check.native.visibility import names_out_of_reach
from backport.model.roles import is_test
from backport.model.tree import Tree
from backport.result import Problem
from backport.syntax.languages import language_of
from backport.syntax.outline import definition_at, outline

# Names also come from generators and from compiler options.
_BUILD_FILES = (".td", ".cmake", "CMakeLists.txt", "meson.build", "setup.py", "Makefile", ".proto")
_LIBRARY_NAME = re.compile(
    r"_|(aligned|atomic|clock|dl|get|make|posix|pthread|sched|sem|shm|omp|numa|static|va|vld|vst|vec|vget|vdup|cpu)_"
    r"|v\w+_(bf|[fsu])\d+$|sv\w+_[bfsu]+\d+|\w+_(t|r|s|cast)$"
)
_NEEDS_NO_DECLARATION = re.compile(rb"^\s*#\s*(include|pragma|error|warning|ifn?def|undef)|\bdefined\b|__has_include")
_SAMPLE = 10
_OPTIONAL_HEADER = re.compile(rb'__has_include\s*\(\s*[<"]([^>"]+)')


def check_native(files: Sequence[Touched], context: Context) -> list[Problem]:
    problems: list[Problem] = []
    includes = IncludesOfTrees.of(context)
    for file in files:
        language = language_of(file.path)
        if file.new is not None and language and file.new_lines:
            problems += check_syntax(file, language) or [
                *new_duplicates(file),
                *_missing_headers(file, includes, context),
                *undeclared_locals(file, includes.after),
                *_missing_identifiers(file, files, context),
                *names_out_of_reach(file, includes, context),
            ]
    for file in files:
        if file.old is not None and not is_test(file.path):
            problems += _still_used(file, includes.after, context)
    if not any(problem.kind == "syntax-error" for problem in problems):
        problems += bad_calls(files, context)
    first_for_each_name: dict[tuple[str | None, str | None], Problem] = {}
    for problem in problems:
        first_for_each_name.setdefault((problem.path, problem.symbol), problem)
    return list(first_for_each_name.values())


def _missing_headers(file: Touched, includes: IncludesOfTrees, context: Context) -> Iterator[Problem]:
    """The project's own headers that the change starts to include, and that the fork lacks."""
    new = file.new or b""
    known = {found[2] for found in includes_in(file.old or b"")} | set(_OPTIONAL_HEADER.findall(new))
    for found in includes_in(new):
        name = found[2].decode(errors="replace")
        if found[2] in known or not code_of(new).startswith(b"#", found.start()) or includes.after.has_header(name):
            continue
        if includes.upstream:
            is_own = includes.upstream.has_header(name) and (found[1] == b'"' or "/" in name)
        else:
            folder = name.rpartition("/")[0].lstrip("./")
            is_own = found[1] == b'"' and (not folder or any(f"/{folder}/" in f"/{p}" for p in context.after.paths()))
        # One that the fork includes already, without having it, comes from a library or from the build.
        if is_own and (
            includes.before.has_header(name) or not context.before.search([f'"{name}"', f"<{name}>"], SOURCES)
        ):
            line = new.count(b"\n", 0, found.start()) + 1
            message = f"the fork has no header `{name}`"
            yield Problem(kind="missing-header", message=message, path=file.path, line=line, symbol=name)


def _missing_identifiers(file: Touched, files: Sequence[Touched], context: Context) -> Iterator[Problem]:
    """The project's own names that the written lines use, and that nothing in the fork declares."""
    new = file.new or b""
    known = set(WORD.findall(code_of(file.old or b"")))
    most = len(known) + MOST_WORDS
    for number, text in enumerate(code_of(new).split(b"\n"), 1):
        if number not in file.written_lines or _NEEDS_NO_DECLARATION.search(text):
            continue
        for found in WORD.finditer(text):
            if found[0] in known or len(known) > most:
                continue
            known.add(found[0])
            word = found[0].decode()
            if _is_missing(word, qualifier_at(text, found.start()), text[found.end() :], file, files, context):
                yield Problem(
                    kind="missing-identifier",
                    message=f"nothing in the fork declares `{word}`",
                    path=file.path,
                    line=number,
                    symbol=word,
                    definition=definition_at(file.path, new, number),
                )


def _is_missing(
    word: str, qualifier: Qualifier, rest: bytes, file: Touched, files: Sequence[Touched], context: Context
) -> bool:
    """Whether a name that is new to the file is the project's, and the fork has never heard of it."""
    # A file in a folder that is named after a well-known library may be a part of that library.
    is_librarys = qualifier.is_library and not (context.upstream and f"/{qualifier.namespace}/" in f"/{file.path}")
    if len(word) < 3 or is_librarys or any(introduces(other.new or b"", word) for other in files):
        return False
    if any(is_declared_at(file.path, file.new or b"", offset) for offset in offsets_of(file.new or b"", word)):
        return False
    if _is_mentioned(context.before, word) or context.after.search([word], _BUILD_FILES):
        return False
    if introduces(file.upstream_old or b"", word):
        return True
    if context.upstream:
        written = {context.upstream_path(other.path) for other in files}
        others = (path for path in context.upstream.search([word], SOURCES) if path not in written or path != file.path)
        return any(introduces(content(context.upstream, path) or b"", word) for path in others)
    if qualifier.namespace:
        return _is_projects_namespace(qualifier.namespace, context.before)
    if qualifier.is_access or "_" not in word or _LIBRARY_NAME.match(word):
        return False
    if word.isupper():
        return _is_projects_prefix(word.partition("_")[0], file, context.before)
    return word.islower() and rest.lstrip()[:1] in (b"(", b"<") and b"using namespace" not in (file.new or b"")


def _is_projects_namespace(namespace: str, tree: Tree) -> bool:
    """A project also opens a library's namespace. It then has none of the headers that it includes by that name."""
    if not tree.search([f"namespace {namespace} ", f"namespace {namespace}\n"], SOURCES):
        return False
    includers = tree.search([f'include "{namespace}/', f"include <{namespace}/"], SOURCES)[:_SAMPLE]
    included = (found[2] for path in includers for found in includes_in(content(tree, path) or b""))
    names = {name.decode(errors="replace") for name in included}
    headers = [name for name in names if name.startswith(f"{namespace}/")]
    return not headers or any(map(Includes(tree).has_header, headers))


def _is_projects_prefix(prefix: str, file: Touched, tree: Tree) -> bool:
    """A project also defines macros with a library's prefix. It then uses others that it does not define."""
    defining = tree.search([f"#define {prefix}_"], SOURCES)
    texts = (file.old or b"", *(content(tree, path) or b"" for path in defining[:_SAMPLE]))
    lines = (line for text in texts for line in code_of(text).split(b"\n") if not _NEEDS_NO_DECLARATION.search(line))
    words = dict.fromkeys(word.decode() for line in lines for word in WORD.findall(line))
    family = [word for word in words if word.startswith(f"{prefix}_") and not any(declares(one, word) for one in texts)]
    are_own = (_is_declared(tree, word) or tree.search([word], _BUILD_FILES) for word in family[:_SAMPLE])
    return bool(defining) and all(are_own)


def _is_mentioned(tree: Tree, word: str) -> bool:
    return any(mentions(content(tree, path) or b"", word) for path in tree.search([word], SOURCES))


def _still_used(file: Touched, includes: Includes, context: Context) -> Iterator[Problem]:
    """Headers, macros, functions and types that are gone while other code names them."""
    after, old = context.after, file.old or b""
    if file.old_path != file.path or file.new is None:
        for path in after.search([posixpath.basename(file.old_path)], SOURCES):
            data = content(after, path) or b""
            for found in includes_in(data):
                name = found[2].decode(errors="replace")
                if f"/{file.old_path}".endswith("/" + name.lstrip("./")) and not includes.has_header(name):
                    yield _still_used_problem(path, data.count(b"\n", 0, found.start()) + 1, name)
    lines = code_of(old).split(b"\n")
    removed = b"\n".join(line for edit in file.edits for line in lines[edit.start : edit.end])
    defined = _defined_in(file.old_path, old) - _defined_in(file.path, file.new or b"") if removed.strip() else set()
    gone = {word.decode() for word in re.findall(rb"#\s*define\s+(\w+)", removed)}
    gone |= defined.intersection(word.decode() for word in WORD.findall(removed))
    for word in sorted(gone)[:MOST_WORDS]:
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


def _defined_in(path: str, data: bytes) -> set[str]:
    return {found.name.rpartition(".")[2] for found in outline(path, data)}


def _is_declared(tree: Tree, word: str) -> bool:
    return any(declares(content(tree, path) or b"", word) for path in tree.search([word], SOURCES))


def _still_used_problem(path: str, line: int, name: str) -> Problem:
    message = f"this code relies on what the change takes away: `{name}`"
    return Problem(kind="still-used", message=message, path=path, line=line, symbol=name)
