"""Reads a fork's backport.yaml."""

from __future__ import annotations

from pathlib import Path

from backport.formats.config import CONFIG_NAME, Config
from backport.model.tree import SYMLINK, Tree
from backport.model.values import replace
from backport.system import yamlfile


def load_config(tree: Tree) -> Config:
    file = tree.read(CONFIG_NAME)
    if file is None:
        return Config()
    if tree.folder is None:
        return yamlfile.parse(file.data, Config, CONFIG_NAME)
    path = tree.folder / CONFIG_NAME
    return yamlfile.load(path, Config) if file.mode == SYMLINK else yamlfile.parse(file.data, Config, str(path))


def load_named_config(path: Path) -> Config:
    """The file that `--config` names. Its folders are made absolute, as they do not start at the fork."""
    config = yamlfile.load(path, Config)

    def absolute(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(str(path.parent / Path(name).expanduser()) for name in names)

    return replace(config, patches=absolute(config.patches), adapters=absolute(config.adapters))
