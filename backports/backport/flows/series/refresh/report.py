"""What a refresh is asked, and what it answers. `--json` prints the answers, so their fields may only be added to."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from backport.errors import Exit
from backport.result import HunkResult, Method, Problem


class Request(Struct, kw_only=True):
    """`names` are the patches in their order. Without an `output` folder, each is rewritten in place."""

    names: tuple[str, ...]
    output: str | None = None
    markers: bool = False
    resolver: str | None = None


Outcome = Literal["kept", "moved", "dropped", "rejected", "added"]
"""What became of one file of a patch.

- `kept`: the new patch changes the same file.
- `moved`: it makes the change, or some of it, in other files.
- `dropped`: the new release needs no such change.
- `rejected`: the change is in the `.rej` file, and not in the new patch.
- `added`: the old patch did not change this file, and a resolution does.
"""


class Lines(Struct, frozen=True):
    added: int = 0
    removed: int = 0


class FileReport(Struct, kw_only=True):
    """Paths are as the patch names them, less its prefixes. `written` are those that hold this change now.

    `commits` are the upstream commits that brought a dropped change, by id, with their titles.
    """

    path: str
    outcome: Outcome
    reason: str = ""
    written: list[str] = []
    method: Method | None = None
    needs_review: bool = False
    hunks: list[HunkResult] = []
    problems: list[Problem] = []
    commits: dict[str, str] = {}
    old_lines: Lines = Lines()
    new_lines: Lines = Lines()


class PatchReport(Struct, kw_only=True):
    """`output` is None if nothing is left of the patch, or nothing is written yet. `version` is a patch set's new one.

    `check_failures` are what the static checks find in the new release with the new patch.
    """

    patch: str
    files: list[FileReport]
    check_failures: list[Problem] = []
    output: str | None = None
    version: str | None = None
    rejects: str | None = None


class Refreshed(Struct, kw_only=True):
    """`copy` is set while the refresh waits for `continue`. It is the folder to edit, and has the `marked` files.

    `backups` are where the files that were replaced or removed have gone.
    """

    patches: list[PatchReport]
    series: list[str] = []
    backups: list[str] = []
    copy: str | None = None
    marked: list[str] = []
    forced: bool = False

    @property
    def exit_code(self) -> int:
        has_rejects = any(file.outcome == "rejected" for patch in self.patches for file in patch.files)
        is_broken = any(patch.check_failures for patch in self.patches) and not self.forced
        return Exit.STOPPED if self.copy or has_rejects or is_broken else Exit.OK
