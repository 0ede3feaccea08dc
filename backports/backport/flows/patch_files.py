"""Makes a fix of a patch file that the user names."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from backport.model import limits
from backport.model.fix import Fix
from backport.read import patchsets
from backport.read.fixes import fix_from_changes

if TYPE_CHECKING:
    from backport.flows.workspace import Workspace


def fix_from_patch_file(workspace: Workspace, path: Path | None) -> Fix:
    """Without a path, the patch is read from standard input."""
    if path is None:
        from backport.patch.patchfile import read_patch

        data = sys.stdin.buffer.read(limits.MAX_PATCH_BYTES + 1)
        return fix_from_changes(read_patch(data, "standard input"), "standard-input")
    return fix_from_changes(patchsets.read_patch_file(path), path.name)
