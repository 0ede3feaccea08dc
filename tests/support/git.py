"""Real folders and repositories, built from dictionaries of text."""

import os
import subprocess
from pathlib import Path

from backport.model.tree import File, MemoryTree


def encode(content):
    return content.encode() if isinstance(content, str) else content


def memory_tree(files):
    return MemoryTree({path: File(encode(content)) for path, content in files.items()})


def write_files(root, files):
    """Write each file; None deletes it."""
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = root / name
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(encode(content))
    return root


def snapshot(root, ignore=(".git",)):
    return {
        str(path.relative_to(root)): str(path.readlink()) if path.is_symlink() else path.read_bytes()
        for path in root.rglob("*")
        if (path.is_symlink() or path.is_file()) and path.relative_to(root).parts[0] not in ignore
    }


class Repo:
    def __init__(self, path, files=None, *init_options):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        if not (self.path / ".git").exists():
            self.git("init", "-q", "-b", "main", *init_options)
        if files:
            self.commit(files, "Start")

    def __fspath__(self):
        return str(self.path)

    def git(self, *args):
        command = ["git", "-c", "maintenance.auto=false", *map(os.fspath, args)]
        return subprocess.run(command, cwd=self.path, check=True, capture_output=True, text=True).stdout.strip("\n")

    def commit(self, files, message="Change", *options):
        write_files(self.path, files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "--cleanup=verbatim", "-m", message, *options)
        return self.git("rev-parse", "HEAD")

    def clone(self, path, *options):
        self.git("clone", "-q", *options, self.path.as_uri(), path)
        return Repo(path)

    def read(self, name):
        return (self.path / name).read_text()
