"""What a run loaded, replaced and left untested. One process runs one tree, so there is one ledger."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class Ledger:
    """`loaded` maps the tree's files in which a statement ran to their SHA-256.

    `lacked` names what the running test asked for and this machine does not have, even if the error was swallowed.
    """

    loaded: dict[str, str] = field(default_factory=dict)
    substitutions: set[str] = field(default_factory=set)
    not_tested: set[str] = field(default_factory=set)
    lacked: set[str] = field(default_factory=set)

    def as_json(self) -> dict[str, object]:
        return {
            "loaded": dict(sorted(self.loaded.items())),
            "substitutions": sorted(self.substitutions),
            "not_tested": sorted(self.not_tested),
        }


LEDGER = Ledger()
