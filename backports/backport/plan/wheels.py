"""Which of upstream's files have a place in an installed package."""

from __future__ import annotations

import posixpath

from backport.model.paths import parents
from backport.model.selection import is_build_file, is_compiled_source, is_never_packaged, is_seldom_packaged
from backport.model.tree import Tree


def belongs_in_wheel(upstream_path: str, path: str, tree: Tree, *, is_named: bool) -> bool:
    """`path` is where the file would be in the tree. `is_named` says that `--include` asks for it."""
    is_installed = tree.read(path) is not None
    if is_compiled_source(path):
        return _is_compiled_at_run_time(path, tree, is_wanted=is_installed or is_named)
    if is_named:
        return True
    if is_never_packaged(upstream_path):
        return False
    if is_installed:
        return True
    top, is_in_folder, _ = path.partition("/")
    is_other_project = bool(is_in_folder) and not top.isidentifier() and not _files_in(top, tree)
    is_package_data = tree.read(f"{top}/__init__.py") is not None
    is_for_building = is_build_file(upstream_path) and not is_package_data
    return not (is_other_project or is_for_building or is_seldom_packaged(upstream_path))


def _is_compiled_at_run_time(path: str, tree: Tree, *, is_wanted: bool) -> bool:
    """Some packages ship kernel sources and compile them on first use. Anywhere else nothing would compile the file.

    A new one counts if it joins such sources. One that has its built module beside it does not.
    """
    package = _files_in(path.partition("/")[0], tree)
    stem = posixpath.splitext(path)[0]
    is_built = any(other.startswith(f"{stem}.") and other.endswith((".so", ".pyd")) for other in package)
    if is_built or not any(other.endswith(".py") for other in package):
        return False
    existing = [folder for folder in parents(path) if any(other.startswith(f"{folder}/") for other in package)]
    nearest = max(existing, key=len)
    has_sources = any(is_compiled_source(other) for other in package if other.startswith(f"{nearest}/"))
    return is_wanted or (has_sources and "/" in nearest)


def _files_in(folder: str, tree: Tree) -> list[str]:
    return [path for path in tree.paths() if path.startswith(f"{folder}/")]
