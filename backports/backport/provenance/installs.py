"""Notes which releases a fix was written into, and tells later whether an installer has replaced or removed them."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from backport.formats.record import RecordedDistribution
from backport.model.evidence import Reinstall
from backport.read.installed import Distribution, Site


def distributions_of(paths: Collection[str], site: Site | None) -> tuple[RecordedDistribution, ...]:
    owned = site.owners(paths) if site else {}
    return tuple(
        RecordedDistribution(name=owner.name, version=owner.version, files=tuple(files))
        for owner, files in owned.items()
    )


def reinstall_since(recorded: Sequence[RecordedDistribution], site: Site | None) -> Reinstall | None:
    """None if every distribution is still at its version, or if nothing shows otherwise."""
    if site is None:
        return None
    installed = {then: _successor(then, site) for then in recorded}
    replaced = {then: now for then, now in installed.items() if _is_replaced(then, now, site)}
    if not replaced:
        return None
    return Reinstall(
        before=[f"{then.name} {then.version}" for then in replaced],
        after=[f"{now.name} {now.version}" for now in replaced.values() if now],
        paths={path for then in replaced for path in then.files},
        is_whole=len(replaced) == len(recorded),
    )


def _successor(then: RecordedDistribution, site: Site) -> Distribution | None:
    """The distribution of that name, or else one that now has the same files, such as a fork under its own name."""
    namesakes = (one for path in then.files for one in site.distributions_near(path) if one.name == then.name)
    others = (one for path in then.files for one in site.distributions_listing(path))
    return next(namesakes, None) or next(others, None)


def _is_replaced(then: RecordedDistribution, now: Distribution | None, site: Site) -> bool:
    if now:
        return (now.name, now.version) != (then.name, then.version)
    # An image may have had its `.dist-info` folders deleted. Then the code is still there.
    return not any((site.folder / site.prefix / path).exists() for path in then.files)
