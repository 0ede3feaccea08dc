"""A fork with everything that a command needs to know of it: configuration, adapter, patch sets and records."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from backport.decide import gather
from backport.decide.assessment import Assessment
from backport.errors import InputError
from backport.flows.patch_files import PatchFileMemory, fix_from_patch_file
from backport.formats.config import CONFIG_NAME, Config
from backport.model.adapter import Adapter
from backport.model.evidence import Policy
from backport.model.fix import Fix
from backport.model.references import parse_reference
from backport.model.roles import is_pytest_file
from backport.model.selection import Selection
from backport.model.tree import STATE_FOLDER, Tree
from backport.model.values import replace
from backport.plan.model import PlanOptions
from backport.read import patchsets
from backport.read.adapters import OWN_ADAPTERS, Ambiguous, choose_adapter
from backport.read.config import load_config, load_named_config
from backport.read.folders import shipped
from backport.read.target import Target, open_target
from backport.system.git import Git

if TYPE_CHECKING:
    from backport.history.syncs import Syncs
    from backport.prove.options import ProveOptions
    from backport.provenance.carried import CarriedFixes
    from backport.provenance.store import Record
    from backport.read.packages import Package

OWN_PATCHES = f"{STATE_FOLDER}/patches"
_REPOSITORY_MARKS = ("tests", "test", "docs", "csrc", "setup.cfg", "CMakeLists.txt", "Makefile")


@dataclass
class Workspace:
    """`source` is upstream as the user named it, and `repository` the name to credit it by.

    `strip` is the `-p` of patch files, and `base` names the tree that they were made from. `config_file` is the
    absolute path that `--config` gave, and `package` what `-C pkg:NAME` found.
    """

    target: Target
    adapter_name: str | None = None
    patches: Sequence[Path] = ()
    records_folder: Path | None = None
    source: str | None = None
    repository: str | None = None
    options: PlanOptions = field(default_factory=PlanOptions)
    policy: Policy = field(default_factory=Policy)
    adapters: Sequence[Path] = ()
    strip: int | None = None
    base: str | None = None
    trusts_configured_upstream: bool = True
    config_file: Path | None = None
    package: Package | None = None
    _syncs: dict[str, Syncs] = field(default_factory=dict, init=False)
    patch_files: PatchFileMemory = field(default_factory=PatchFileMemory)

    @property
    def tree(self) -> Tree:
        return self.target.tree

    @cached_property
    def config(self) -> Config:
        return load_named_config(self.config_file) if self.config_file else load_config(self.tree)

    @property
    def config_folder(self) -> Path:
        """Where the paths in the configuration start."""
        return self.config_file.parent if self.config_file else self.target.folder

    @cached_property
    def _adapters(self) -> Adapter | Ambiguous:
        return self._choose(self.tree)

    def choose_adapter_from(self, tree: Tree) -> None:
        """Choose the adapter from this tree, where the work tree has markers that would hide its conventions."""
        self._adapters = self._choose(tree)

    def _choose(self, tree: Tree) -> Adapter | Ambiguous:
        try:
            folders = [*self.adapters, *self._folders("adapters"), self.target.folder / OWN_ADAPTERS]
            return choose_adapter(tree, self.adapter_name or self.config.adapter, folders)
        except Ambiguous as error:
            named = [one for one in error.adapters if self.package and self.package.module in one.packages]
            return named[0] if len(named) == 1 else error

    @property
    def adapter(self) -> Adapter:
        if isinstance(self._adapters, Ambiguous):
            raise self._adapters
        return self._adapters

    def adapter_for(self, fix: Fix) -> Adapter:
        """Where a folder holds several engines, the fix's engine or its paths say which is meant."""
        if not isinstance(self._adapters, Ambiguous):
            return self._adapters
        parts = {part for change in fix.changes for file in change.files for part in file.path.split("/")[:2]}
        meant = [a for a in self._adapters.adapters if fix.spec.engine in a.lineage or parts.intersection(a.packages)]
        return meant[0] if len(meant) == 1 else self.adapter

    @cached_property
    def library(self) -> patchsets.Library:
        """Folders that nobody named come last, so that they cannot stand in for a shipped version."""
        implicit = (self.target.folder / OWN_PATCHES, Path(OWN_PATCHES))
        return patchsets.Library([*self.patches, *self._folders("patches"), shipped("patches"), *implicit])

    def _folders(self, key: str) -> list[Path]:
        folders = [self.target.folder / Path(name).expanduser() for name in getattr(self.config, key)]
        for folder in folders:
            if not folder.is_dir() and self.target.onto is None:
                where = str(self.config_file or self.target.folder / CONFIG_NAME)
                raise InputError(
                    f"{key}: there is no folder {folder}", where=where, hint="Create it, or mend the path."
                )
        return folders

    @property
    def has_upstream(self) -> bool:
        return bool(self.source or (self.trusts_configured_upstream and self.config.upstream))

    @cached_property
    def upstream(self) -> Git:
        """A folder, a URL, or the name of one of the fork's remotes."""
        from backport.read.upstream import is_url, open_upstream, remote_urls

        source = self.source or self.config.upstream
        if not source:
            raise InputError("upstream is not known", hint=f"Pass --from REPO, or set `upstream:` in {CONFIG_NAME}.")
        start = Path() if self.source else self.config_folder
        if not is_url(source) and not (start / Path(source).expanduser()).is_dir() and self.target.git:
            source, start = remote_urls(self.target.git).get(source, source), self.target.folder
        return open_upstream(source if is_url(source) else str(start / Path(source).expanduser()))

    @cached_property
    def carried(self) -> CarriedFixes:
        from backport.provenance.carried import CarriedFixes
        from backport.provenance.store import load_records

        return CarriedFixes(load_records(self.tree, self.records_folder), self.target.git, self.target.site)

    def records(self) -> list[Record]:
        """Oldest first."""
        return list(self.carried.records)

    def forget_records(self) -> None:
        self.__dict__.pop("carried", None)
        self._syncs.clear()

    def fixes(self, names: Sequence[str] = ()) -> list[Fix]:
        """Without names: the series, or else every patch set for this engine and whatever else the fork carries."""
        if names:
            names = [one for name in names for one in (self.patch_files.names_on_input() if name == "-" else [name])]
            return [self.fix(name, Path()) for name in dict.fromkeys(names)]
        if self.config.series:
            return [self.fix(name, self.config_folder) for name in self.config.series]
        found = self._adapters
        engines = {name for a in (found.adapters if isinstance(found, Ambiguous) else [found]) for name in a.lineage}
        fixes = [fix for fix in self.library.latest() if fix.spec.engine in {None, *engines}]
        names = self.library.names()
        others = (record for record in self.carried.standing if record.fix.partition("@")[0] not in names)
        return fixes + [self.carried.as_fix(record) for record in others if not self.carried.is_uninstalled(record)]

    def fix(self, name: str, start: Path) -> Fix:
        """A patch set, a patch file, an upstream commit, or the label of something that the fork carries."""
        if name == "-":
            return fix_from_patch_file(self, None)
        if fix := self.library.find(name):
            return fix
        path = start / name
        if name and path.is_dir() and (folders := patchsets.version_folders(path.absolute())):
            return _latest([patchsets.load(folder) for folder in folders], name)
        if name and path.exists() and not path.is_dir():
            return fix_from_patch_file(self, path)
        is_file_name = name.endswith((".patch", ".diff")) and not parse_reference(name)
        if self.has_upstream and not is_file_name and not self._is_misspelt(name):
            return self.upstream_commit(name)
        if record := self.carried.find(name):
            return self.carried.as_fix(record)
        raise self._unknown(name)

    def upstream_commit(self, name: str) -> Fix:
        """With the files that the user selected, and its tests."""
        selection = Selection(self.options.include, self.options.exclude)
        return self.upstream_fix(name, lambda path: selection.takes(path) or is_pytest_file(path))

    def upstream_fix(self, name: str, keep: Callable[[str], bool]) -> Fix:
        """A commit, a range or a pull request, with the files that `keep` takes. A forge knows a pull request best."""
        from backport.read.commits import fix_from_revision
        from backport.read.revisions import resolve

        found = None
        if parse_reference(name):
            from backport.flows.upstream_forge import revision_from_forge

            found = revision_from_forge(self.upstream, name, self.target.git)
        return fix_from_revision(
            self.upstream, found or resolve(self.upstream, name, self.repository), keep, self.repository
        )

    def record_named(self, name: str, start: Path = Path()) -> Record | None:
        """The standing application of a fix. A patch file that exists is known by its content, and not by its name."""
        record = None if (start / name).is_file() else self.carried.find(name)
        record = record or self.carried.record_of(self.fix(name, start))
        return record if record in self.carried.standing else None

    def _is_misspelt(self, name: str) -> bool:
        near = difflib.get_close_matches(name.partition("@")[0], self.library.names(), n=1, cutoff=0.8)
        return bool(near) and self.upstream.find_commit(name) is None

    def _unknown(self, name: str) -> InputError:
        stem = name.partition("@")[0]
        if versions := self.library.versions(stem):
            return InputError(f"there is no {name}", hint=f"There are: {', '.join(fix.label for fix in versions)}.")
        near = difflib.get_close_matches(stem, self.library.names(), n=1)
        hint = f"Did you mean `{near[0]}`?" if near else "See `backport list`. For an upstream commit, add --from REPO."
        return InputError(f"`{name}` is neither a patch set nor a file", hint=hint)

    @cached_property
    def is_wheel(self) -> bool:
        """Whether the target holds packages without their repository, as an installer or a copy leaves them."""
        folder = self.target.folder
        if self.package or (self.target.site and self.target.site.prefix):
            return True
        if self.target.git or any((folder / name).exists() for name in ("pyproject.toml", "setup.py")):
            return False
        recognised = isinstance(self._adapters, Ambiguous) or (self.adapter.lineage and not self.adapter.root)
        if recognised or folder.name.endswith("-packages") or any(folder.glob("*.dist-info")):
            return True
        return any(folder.glob("*/__init__.py")) and not any((folder / name).exists() for name in _REPOSITORY_MARKS)

    def plan_options(self, fix: Fix) -> PlanOptions:
        versions = self.library.versions(fix.spec.name) if fix.source == "patch-set" else []
        return replace(self.options, versions=tuple(versions), wheel=self.is_wheel)

    def syncs(self, adapter: Adapter) -> Syncs:
        """Where the fork last took in upstream's code. What it has read is kept for the next fix."""
        from backport.flows.series.synced import syncs_of

        if adapter.name not in self._syncs:
            self._syncs[adapter.name] = syncs_of(self, adapter)
        self._syncs[adapter.name].reader.allow()
        return self._syncs[adapter.name]

    def with_settings(self, proving: ProveOptions) -> ProveOptions:
        """The options, with what backport.yaml says of the environment and the build."""
        proving = self.with_package_python(proving)
        return replace(proving, env=proving.env or (self.config.env and not proving.python), build=self.config.build)

    def with_package_python(self, proving: ProveOptions) -> ProveOptions:
        """An installed package runs in its own interpreter, unless an environment is to be built for it."""
        is_chosen = proving.python or proving.env or self.config.env
        return proving if is_chosen or not self.package else replace(proving, python=self.package.python)

    def assess(self, fix: Fix, tree: Tree | None = None) -> Assessment:
        """The fix on the fork, or on a tree with earlier fixes in it, by the code and the fork's records."""
        tree, adapter, options = tree or self.tree, self.adapter_for(fix), self.plan_options(fix)
        if record := self.carried.record_of(fix):
            return gather.assess_recorded(fix, tree, adapter, options, self.policy, record, self.carried)
        return gather.assess(fix, tree, adapter, options, self.policy)


def _latest(fixes: list[Fix], name: str) -> Fix:
    if len({fix.spec.name for fix in fixes}) > 1:
        raise InputError("holds several patch sets", where=name, hint=f"Name one, with --patches {name}.")
    return max(fixes, key=lambda fix: fix.spec.version)


def open_workspace(
    folder: Path,
    *,
    adapter: str | None = None,
    patches: Sequence[Path] = (),
    records: Path | None = None,
    onto: str | None = None,
    branch: str | None = None,
    source: str | None = None,
    repository: str | None = None,
    options: PlanOptions | None = None,
    policy: Policy | None = None,
    strip: int | None = None,
    base: str | None = None,
    config: Path | None = None,
    python: str | None = None,
) -> Workspace:
    """`folder` may be `pkg:NAME`, which is looked for in the interpreter `python`."""
    package = None
    if str(folder).startswith("pkg:") and not folder.is_dir():
        from backport.read.packages import find_package

        package = find_package(str(folder).removeprefix("pkg:"), python)
    target = open_target(package.folder if package else folder, onto=onto, branch=branch)
    options, policy = options or PlanOptions(), policy or Policy()
    return Workspace(
        target,
        adapter,
        patches,
        records,
        source,
        repository,
        options,
        policy,
        strip=strip,
        base=base,
        config_file=config and config.absolute(),
        package=package,
    )
