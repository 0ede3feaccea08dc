"""Which parameter an argument reaches: by its keyword, or by its position."""

from __future__ import annotations

from backport.merge.hunk_outcomes import Unsettled
from backport.syntax.phrases import Atom, Phrase

# What the first argument of these means depends on how many follow.
_READ_BY_COUNT = frozenset(b"range xrange prange arange static_range slice islice randrange randint".split())


def element_name(phrase: Phrase) -> bytes:
    """The keyword of an argument, the name of a parameter with a default, or the key of an entry."""
    keys = [atom.key for atom in phrase.atoms]
    if len(keys) < 3 or keys[1] not in (b"=", b":"):
        return b""
    return keys[0] if b"=" in keys or keys[0].endswith(b'"') else b""


def require_same_positions(
    old: Atom, new: Atom, own: Atom, theirs: dict[int, int], ours: dict[int, int], kept: list[int | Phrase]
) -> None:
    """Raises `Unsettled` unless each positional argument that upstream writes reaches its parameter.

    `kept` is the merged list, with the fork's arguments by number and upstream's as they are.
    """
    origins = {partner: index for index, partner in theirs.items()}
    counts = {sum(not element_name(one) for one in group.phrases) for group in (old, new)}
    is_other_form = own.callee in _READ_BY_COUNT and sum(not element_name(one) for one in own.phrases) not in counts
    keys = [one.key if isinstance(one, Phrase) else own.phrases[one].key for one in kept]
    following = 0
    for position, phrase in enumerate(new.phrases):
        origin = origins.get(position, -1)
        if origin in ours and ours[origin] in kept:
            place = kept.index(ours[origin])
        else:
            place = keys.index(phrase.key, following) if phrase.key in keys[following:] else -1
        is_unchanged = origin >= 0 and old.phrases[origin].key == phrase.key
        is_positional = not element_name(phrase) and not phrase.key.startswith(b"*")
        # Where the argument before it has moved as well, the fork's function has other parameters further left.
        if is_positional and not is_unchanged and (is_other_form or place not in (position, following)):
            raise Unsettled("the fork passes other arguments here, so upstream's would reach another parameter")
        following = place + 1 if place >= 0 else following
