"""The `rules` section of an adapter."""

from __future__ import annotations

from backport.formats.common import Stored


class Rules(Stored, frozen=True, kw_only=True):
    """How to rewrite an upstream change for a fork."""

    paths: dict[str, str] = {}
    formats: tuple[str, ...] = (".py",)

    def over(self, inherited: Rules) -> Rules:
        """These rules on top of those of the adapter that is extended."""
        return Rules(paths={**inherited.paths, **self.paths})
