"""The text that `backport env` prints."""

from __future__ import annotations

from collections.abc import Sequence

from backport.flows.environments import Created, Listed
from backport.prove.environments.build import in_units


def describe_created(created: Created) -> str:
    verb = "reused" if created.reused else "built"
    lines = [f"{verb} {created.name}: {len(created.versions)} packages, {in_units(created.size)}"]
    lines += [f"  python    {created.python}"]
    lines += [f"  not met   {sentence}" for sentence in created.unmet]
    lines += [f"  left out  {', '.join(created.left_out)}"] if created.left_out else []
    return "\n".join(lines)


def describe_listed(environments: Sequence[Listed]) -> str:
    if not environments:
        return "There are no environments. `backport env create` builds one for a fork."
    rows = [("NAME", "PACKAGES", "TORCH", "SIZE", "LAST USED")]
    for each in environments:
        torch = each.versions.get("torch", "-")
        rows.append((each.name, str(len(each.versions)), torch, in_units(each.size), each.last_used[:10]))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    shared = ["Environments share the files that they have in common, so together they take less than the sum."]
    return "\n".join(lines + shared * (len(environments) > 1))


def describe_removed(environments: Sequence[Listed]) -> str:
    return "\n".join(f"removed {each.name}" for each in environments) or "There were no environments."
