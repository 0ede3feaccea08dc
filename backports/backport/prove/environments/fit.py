"""Decides which environment serves a tree, and says what that environment does not meet.

A range such as `>=2,<3` says what the code needs, so it must hold. A pin such as `==2.4` says what the code was tried
with, so a later 2.x serves as well. That lets months of an engine's history share an environment.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from packaging.requirements import Requirement
from packaging.specifiers import Specifier
from packaging.version import InvalidVersion, Version

from backport.formats.environment import Manifest
from backport.prove.environments.wanted import spelled


def best_fit(requirements: Sequence[Requirement], built: Iterable[Manifest], *, exact: bool) -> Manifest | None:
    """The environment that serves every requirement and misses the fewest pins. With `exact`, pins must hold too."""
    fitting = [manifest for manifest in built if not not_served(requirements, manifest, exact=exact)]
    return min(fitting, key=lambda m: (len(unmet(requirements, m.versions, {})), len(m.versions), m.name), default=None)


def extensible(requirements: Sequence[Requirement], built: Iterable[Manifest]) -> Manifest | None:
    """The largest environment that would fit if it had some more packages, with no change to those that it has."""

    def only_lacks_packages(manifest: Manifest) -> bool:
        from_urls = any(Requirement(text).url for text in manifest.requirements)  # Their logins are not stored.
        wrong = (r for r in not_served(requirements, manifest, exact=False) if r.name in manifest.versions)
        return not from_urls and not any(wrong)

    return max(filter(only_lacks_packages, built), key=lambda m: (len(m.versions), m.name), default=None)


def not_served(requirements: Sequence[Requirement], manifest: Manifest, *, exact: bool) -> list[Requirement]:
    """A requirement that the environment was built from counts as served: a second build would do no better."""
    asked = [Requirement(text) for text in manifest.requirements]

    def is_served(requirement: Requirement) -> bool:
        if Requirement(spelled(requirement)) in asked:
            return True
        extras = {extra for other in asked if other.name == requirement.name for extra in other.extras}
        version = manifest.versions.get(requirement.name)
        if version is None or requirement.url or not requirement.extras <= extras:
            return False
        return all(
            _holds(clause, version) or (not exact and _is_later(clause, version)) for clause in requirement.specifier
        )

    return [requirement for requirement in requirements if not is_served(requirement)]


def unmet(requirements: Sequence[Requirement], versions: Mapping[str, str], reasons: Mapping[str, str]) -> list[str]:
    """A sentence for each requirement that these versions do not meet."""
    sentences = []
    for requirement in requirements:
        version, reason = versions.get(requirement.name), reasons.get(requirement.name)
        if version is None or not all(_holds(clause, version) for clause in requirement.specifier):
            state = f"has {version}" if version else "not installed"
            sentences.append(f"{spelled(requirement)}: {state}{f' ({reason})' if reason else ''}")
    return sentences


def _holds(clause: Specifier, version: str) -> bool:
    try:
        return clause.contains(version, prereleases=True)
    except InvalidVersion:
        return False


def _is_later(clause: Specifier, version: str) -> bool:
    """Whether the clause is a pin, and this version is a later one with the same major number."""
    if clause.operator != "==":
        return False
    pinned, installed = Version(clause.version.removesuffix(".*")), Version(version)
    return installed.major == pinned.major and Version(installed.public) >= Version(pinned.public)
