"""Reads the requirements that a tree declares: requirement files, pyproject.toml, setup.cfg and a wheel's METADATA.

It runs none of the project's code, so what only a setup.py declares is not seen.
"""

from __future__ import annotations

import configparser
import contextlib
import email
import posixpath
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import msgspec
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from backport.errors import InputError
from backport.model.tree import SYMLINK, Tree

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_TEST_GROUPS = ("test", "tests", "testing")
_DEVELOPMENT_GROUPS = ("dev",)
_RUNTIME_FILES = ("requirements.txt", "requirements/base.txt", "requirements/common.txt")
_GROUP_FILES = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "requirements/{}.txt")
_INCLUDE = re.compile(r"(?:-r|--requirement)[\s=]*(.+)")
_CONSTRAINTS = re.compile(r"(?:-c|--constraint)[\s=]*(.+)")
_EDITABLE = re.compile(r"(?:-e|--editable)[\s=]*")
_THE_TREE_ITSELF = re.compile(r"\./?(\[.*\])?")


class _Project(msgspec.Struct, rename="kebab"):
    name: str = ""
    version: str = ""
    requires_python: str = ""
    dependencies: list[str] = []
    optional_dependencies: dict[str, list[str]] = {}


class _FromFiles(msgspec.Struct, frozen=True):
    file: str | tuple[str, ...] = ()


class _Dynamic(msgspec.Struct, frozen=True):
    dependencies: _FromFiles = _FromFiles()


class _Setuptools(msgspec.Struct, frozen=True):
    dynamic: _Dynamic = _Dynamic()


class _Tool(msgspec.Struct, frozen=True):
    setuptools: _Setuptools = _Setuptools()


class _Pyproject(msgspec.Struct, rename="kebab"):
    project: _Project = msgspec.field(default_factory=_Project)
    dependency_groups: dict[str, list[str | dict[str, str]]] = {}
    tool: _Tool = _Tool()


@dataclass
class Declared:
    """`requirements` are those that apply to the interpreter. `unmet` says what no install would meet."""

    name: str = ""
    version: str = ""
    requirements: list[Requirement] = field(default_factory=list)
    unmet: list[str] = field(default_factory=list)


def read_declared(
    tree: Tree, markers: dict[str, str], *, files: Sequence[str], extras: Collection[str], packages: Sequence[str]
) -> Declared:
    """The requirements in the first of `files` that the tree has, or else in the project's usual places.

    Where no `files` are named, the project's test extras, groups and requirement files are taken too.
    """
    reader = _Reader(tree, markers, extras, with_tests=not files)
    if named := next(filter(tree.read, files), None):
        reader.read(named)
    elif metadata := _find_metadata(tree, packages):
        reader.read(metadata)
    else:
        for path in filter(tree.read, ("pyproject.toml", "setup.cfg", *_RUNTIME_FILES)):
            reader.read(path)
        for path in _test_files(tree) if not files else ():
            reader.read(path)
    return reader.finish()


def _test_files(tree: Tree) -> list[str]:
    def existing(groups: Sequence[str], shapes: Sequence[str]) -> list[str]:
        return [path for group in groups for shape in shapes if tree.read(path := shape.format(group))]

    return existing(_TEST_GROUPS, (*_GROUP_FILES, "{}/requirements.txt")) or existing(_DEVELOPMENT_GROUPS, _GROUP_FILES)


def _find_metadata(tree: Tree, packages: Sequence[str]) -> str | None:
    """The METADATA of an unpacked wheel. Among several, as in site-packages, it is the one that holds the packages."""
    found = [path for path in tree.paths() if path.endswith(".dist-info/METADATA") and path.count("/") == 1]
    if len(found) == 1:
        return found[0]
    starts = tuple(f"{package}/".encode() for package in packages)
    for path in found:
        record = tree.read(posixpath.join(posixpath.dirname(path), "RECORD"))
        if record and any(line.startswith(starts) for line in record.data.splitlines()):
            return path
    return None


class _Reader:
    def __init__(self, tree: Tree, markers: dict[str, str], extras: Collection[str], *, with_tests: bool) -> None:
        self.tree = tree
        self.markers = markers
        self.extras = extras
        self.with_tests = with_tests
        self.declared = Declared()
        self.constraints: list[Requirement] = []
        self.seen: set[str] = set()

    def read(self, path: str) -> None:
        if path.endswith(".toml"):
            self._pyproject(path)
        elif path.endswith(".cfg"):
            self._setup_cfg(path)
        elif path.endswith("METADATA"):
            self._metadata(path)
        else:
            self._requirement_file(path, self.declared.requirements)

    def finish(self) -> Declared:
        for requirement in self.declared.requirements:
            for constraint in self.constraints:
                if constraint.name == requirement.name:
                    requirement.specifier &= constraint.specifier
        self.declared.requirements = [r for r in self.declared.requirements if r.name != self.declared.name]
        return self.declared

    def _text(self, path: str) -> str:
        file = self.tree.read(path)
        if file and file.mode == SYMLINK:
            file = self.tree.read(_beside(path, file.data.decode(errors="replace")))
        if not file:
            self.declared.unmet.append(f"{path}: the tree has no such file")
            return ""
        try:
            return file.data.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError("is not UTF-8 text", where=path, hint="Save it as UTF-8.") from None

    def _parse(self, texts: Iterable[str], path: str, extra: str = "") -> Iterator[Requirement]:
        """The requirements whose conditions hold, with normalised names and without those conditions."""
        for text in texts:
            try:
                requirement = Requirement(text)
            except InvalidRequirement:
                self.declared.unmet.append(f"{path}: `{text}` does not name a package, so it is not installed")
                continue
            if not requirement.marker or requirement.marker.evaluate({**self.markers, "extra": extra}):
                requirement.name, requirement.marker = canonicalize_name(requirement.name), None
                yield requirement

    def _requirement_file(self, path: str, into: list[Requirement]) -> None:
        """Options such as `--extra-index-url` are passed over: packages come from the user's indexes alone."""
        if path in self.seen:
            return
        self.seen.add(path)
        for line in re.sub(r"\\\r?\n", "", re.sub(r"(?m)(^|[ \t])#.*", "", self._text(path))).splitlines():
            line = line.strip()
            if editable := _EDITABLE.match(line):
                line = line[editable.end() :]
            if included := _INCLUDE.fullmatch(line):
                self._requirement_file(_beside(path, included[1]), into)
            elif included := _CONSTRAINTS.fullmatch(line):
                self._requirement_file(_beside(path, included[1]), self.constraints)
            elif line and not line.startswith("-") and not _THE_TREE_ITSELF.fullmatch(line):
                into.extend(self._parse([re.split(r"\s+--", line)[0]], path))

    def _pyproject(self, path: str) -> None:
        try:
            content = msgspec.convert(tomllib.loads(self._text(path)), _Pyproject)
        except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
            raise InputError(f"cannot be read: {error}", where=path, hint="Mend the file.") from error
        project = content.project
        self._check_python(project.requires_python)
        optional = {name: list(self._parse(texts, path)) for name, texts in project.optional_dependencies.items()}
        self._project(project.name, project.version, list(self._parse(project.dependencies, path)), optional)
        listed = content.tool.setuptools.dynamic.dependencies.file
        for name in [listed] if isinstance(listed, str) else listed:
            self._requirement_file(_beside(path, name), self.declared.requirements)

        groups = {str(canonicalize_name(name)): entries for name, entries in content.dependency_groups.items()}
        waiting = self._chosen(groups)
        while waiting:
            for entry in groups.pop(canonicalize_name(waiting.pop()), ()):
                if isinstance(entry, str):
                    self._take(list(self._parse([entry], path)), optional)
                else:
                    waiting.append(entry.get("include-group", ""))

    def _setup_cfg(self, path: str) -> None:
        parser = configparser.RawConfigParser()
        try:
            parser.read_string(self._text(path), path)
        except configparser.Error as error:
            raise InputError(f"cannot be read: {error}", where=path, hint="Mend the file.") from error

        def listed(section: str, key: str) -> list[Requirement]:
            lines = parser.get(section, key, fallback="").splitlines()
            return list(self._parse(filter(None, (line.partition(" #")[0].strip() for line in lines)), path))

        section = "options.extras_require"
        optional = {key: listed(section, key) for key in parser[section]} if parser.has_section(section) else {}
        self._project(parser.get("metadata", "name", fallback=""), "", listed("options", "install_requires"), optional)

    def _metadata(self, path: str) -> None:
        headers = email.message_from_string(self._text(path))
        self._check_python(headers.get("Requires-Python", ""))
        texts = headers.get_all("Requires-Dist", [])
        always = list(self._parse(texts, path))
        optional = {extra: list(self._parse(texts, path, extra)) for extra in headers.get_all("Provides-Extra", [])}
        self._project(headers.get("Name", ""), headers.get("Version", ""), always, optional)

    def _check_python(self, required: str) -> None:
        version = self.markers["python_full_version"]
        with contextlib.suppress(ValueError):
            if not SpecifierSet(required).contains(version, prereleases=True):
                self.declared.unmet.append(f"python{required}: has {version}")

    def _project(
        self, name: str, version: str, always: list[Requirement], optional: dict[str, list[Requirement]]
    ) -> None:
        self.declared.name = self.declared.name or canonicalize_name(name)
        self.declared.version = self.declared.version or version
        self._take(always, optional)
        for extra in self._chosen(optional):
            self._take(optional.pop(extra, []), optional)

    def _take(self, requirements: list[Requirement], optional: dict[str, list[Requirement]]) -> None:
        """A requirement on the project itself stands for its extras. Each extra is taken out of `optional` once."""
        for requirement in requirements:
            if requirement.name != self.declared.name:
                self.declared.requirements.append(requirement)
                continue
            wanted = {canonicalize_name(extra) for extra in requirement.extras}
            for extra in [extra for extra in optional if canonicalize_name(extra) in wanted]:
                self._take(optional.pop(extra, []), optional)

    def _chosen(self, offered: Collection[str]) -> list[str]:
        """The extras or groups to take. Those for development stand in where there are none for tests."""

        def among(names: Collection[str]) -> list[str]:
            return [name for name in offered if canonicalize_name(name) in map(canonicalize_name, names)]

        for_tests = (among(_TEST_GROUPS) or among(_DEVELOPMENT_GROUPS)) if self.with_tests else []
        return among(self.extras) + for_tests


def _beside(path: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
