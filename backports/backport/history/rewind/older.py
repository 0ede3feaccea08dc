"""Code that the fix removes, of which the fork has an older version of upstream's own."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from backport.adapt.paths import fork_path
from backport.history.edits import Commit, squeeze, telling
from backport.history.edits import Edit as FileEdit
from backport.history.explain import Past
from backport.history.words import assigned_in
from backport.merge.counterparts import likeness
from backport.merge.duplicates import code_statements
from backport.merge.layout import Margin
from backport.merge.lines import line_outcomes
from backport.merge.sides import FileVersions
from backport.model.roles import is_product
from backport.plan.model import Plan
from backport.syntax.imports import is_import
from backport.syntax.lines import split_lines
from backport.syntax.sequences import Edit, diff, joined
from backport.syntax.source import Source
from backport.syntax.splices import Splice
from backport.syntax.tokens import WORD

# Commas, quotes and backslashes are left out, since a formatter changes them.
_TOKEN = re.compile(rb"""\w+|[^\s,'"\\]""")
_MEMBER_USE = re.compile(rb"\w*\.([A-Za-z_]\w*)")
_MEMBER_DEFINITION = rb"\bself\.NAME\s*(?::|=(?!=))|\bdef NAME\b|^\s+NAME\s*:[^,\n]*$"
_MOST_VERSIONS = 20
_SIGNIFICANT_LENGTH = 16
_NEARLY_EQUAL = 0.85


def replacing_commit(path: str, code: bytes, past: Past) -> Commit | None:
    """The commit in which upstream changed this very text, if its file had it and has lost it since.

    Comments count, so that none of the fork's own is taken for upstream's.
    """
    wanted, lines = squeeze(code), telling(code.split(b"\n"))
    edits = [edit for edit in past.ledger.before(path, past.commit) if edit.old_path]
    for edit in [edit for edit in edits if any(line in squeeze(edit.text) for line in lines)][:_MOST_VERSIONS]:
        before, after = past.ledger.versions(edit)
        if squeeze(before).count(wanted) > squeeze(after).count(wanted) and after:
            return None if _only_deleted(edit, lines) else edit.commit
    return None


def _only_deleted(edit: FileEdit, lines: list[bytes]) -> bool:
    """Whether a commit took all of these lines out and put nothing there, so that they have no newer version."""
    blocks = [block for block in edit.blocks if not set(telling(block.removed)).isdisjoint(lines)]
    removed = {line for block in blocks for line in telling(block.removed)}
    return removed.issuperset(lines) and not any(block.added for block in blocks)


def commit_after_file(path: str, data: bytes, past: Past) -> Commit | None:
    """The commit in which upstream changed a file that was exactly this."""
    edits = itertools.islice(past.ledger.before(path, past.commit), _MOST_VERSIONS)
    return next((edit.commit for edit in edits if edit.old_path and past.ledger.versions(edit)[0] == data), None)


def is_rewritten(sides: FileVersions, span: Edit) -> bool:
    """Whether the fix keeps less than half of the words of some statements."""
    old, new = (
        [token for token in tokens if WORD.match(token)]
        for tokens in (_tokens(sides.base, range(*span[:2])), _tokens(sides.upstream, range(*span[2:])))
    )
    return 2 * sum(edit.end - edit.start for edit in diff(old, new)) > len(old)


def older_values(base: bytes, upstream: bytes, fork: bytes) -> Iterator[tuple[Edit, int, bytes]]:
    """Yields conflicts by lines in which the fork has other numbers or signs, just where the fix replaces the base's.

    Each comes with the fork's first line, counted from 0, and its text.
    """
    old, new, own = map(split_lines, (base, upstream, fork))
    for outcome in line_outcomes(old, new, own):
        lines = outcome.lines
        texts = [b"".join(one) for one in (old[slice(*lines[:2])], new[slice(*lines[2:])], own[slice(*outcome.place)])]
        tokens = [_TOKEN.findall(text) for text in texts]
        has_same_words = [*filter(WORD.match, tokens[0])] == [*filter(WORD.match, tokens[2])]
        if outcome.obstacle and has_same_words and tokens[0] != tokens[2] and replaces_each_difference(*tokens):
            yield lines, outcome.place[0], texts[2]


def replaces_each_difference(base: list[bytes], upstream: list[bytes], fork: list[bytes]) -> bool:
    """Whether the fork's tokens differ from the base's only within runs that the fix replaces."""
    replaced: list[Edit] = []
    for edit in diff(base, upstream):
        if replaced and not any(token[:1].isalnum() or b"_" in token for token in base[replaced[-1].end : edit.start]):
            edit = joined(replaced.pop(), edit)
        replaced.append(edit)
    return all(
        any(one.start <= own.start < one.end and one.start < own.end <= one.end for one in replaced)
        for own in diff(base, fork)
    )


def edit_replaces_each_difference(sides: FileVersions, index: int, new: int) -> bool:
    """As `replaces_each_difference`, for a statement of the base and upstream's new version of it."""
    own = sides.partner(index)
    versions = (sides.base, index), (sides.upstream, new), (sides.fork, own or 0)
    return own is not None and replaces_each_difference(*(_tokens(side, range(at, at + 1)) for side, at in versions))


def fork_statements(sides: FileVersions, span: Edit) -> range:
    """The fork's statements that stand for some of the base's. Empty if it is unclear where they begin or end."""
    base, fork = sides.base, sides.fork
    old = range(span.start, span.end)
    paired = [one for one in map(sides.partner, old) if one is not None]
    first, last = sides.partner(span.start), sides.partner(span.end - 1)
    if first is None:
        above = sides.partner(span.start - 1)
        first = None if above is None else above + 1
    if last is None:
        below = sides.partner(span.end)
        last = None if below is None else below - 1
    if first is None or last is None or paired != sorted(paired) or not all(first <= one <= last for one in paired):
        return range(0)
    own = range(first, last + 1)
    if _nesting(base, old) != _nesting(fork, own):
        return range(0)
    if sides.partner(base.block_at(span.start)) != fork.block_at(first):
        return range(0)  # They are only a part of the older code, in a block that upstream has since dropped.
    # Code at either end that has nothing to do with the removed code is only its neighbour.
    names = _names(base, old)
    ends = [one for one in code_statements(fork, own) if not paired or not paired[0] <= one <= paired[-1]]
    outermost = [one for one in ends if fork.statements[one].parent not in own]
    blocks = (range(one, min(max(fork.statements[one].closer, one + 1), own.stop)) for one in outermost)
    return own if all(names & _names(fork, block) for block in blocks) else range(0)


def may_go(sides: FileVersions, span: Edit, own: range) -> bool:
    """Whether the fork loses nothing with its statements `own` that the fix does not mean to take away."""
    base, upstream, fork = sides.base, sides.upstream, sides.fork
    dropped = Counter(fork.sketches[one] for one in code_statements(fork, own))
    added = Counter(upstream.sketches[one] for passage in sides.passages for one in range(*passage.span[2:]))
    for sketch, count in dropped.items():
        if len(sketch) > _SIGNIFICANT_LENGTH and upstream.counts[sketch] - added[sketch] > fork.counts[sketch] - count:
            return False  # Upstream moved the statement, and still runs it.
    if _finishes_older_work(sides, span, own):
        return False
    written = _names(upstream, range(span.new_start, span.new_end))
    old_tokens, own_tokens = _tokens(base, range(span.start, span.end)), _tokens(fork, own)
    if _keeps_newer_constant(sides, old_tokens, own_tokens):
        return False
    if _only_corrects_an_addition(old_tokens, _tokens(upstream, range(span.new_start, span.new_end)), own_tokens):
        return False
    for edit in diff(old_tokens, own_tokens) if written else ():
        theirs, ours = (
            set(filter(base.lexicon.is_name, tokens))
            for tokens in (old_tokens[edit.start : edit.end], own_tokens[edit.new_start : edit.new_end])
        )
        # A further term, or another variable, belongs to a feature that upstream dropped and the fork still has.
        matters = not theirs or (len(theirs) == 1 and theirs <= written)
        if matters and any(_only_the_fork_uses(sides, name, own) for name in ours):
            return False
    return True


def _finishes_older_work(sides: FileVersions, span: Edit, own: range) -> bool:
    """Whether the statements go on with a value from the line above, which upstream no longer has.

    They are then only the end of the older code, and what the fix puts there would ignore its beginning.
    """
    fork, above = sides.fork, own.start - 1
    if above < 0 or sides.partner(span.start - 1) == above:
        return False
    return not _names(fork, own).isdisjoint(assigned_in(fork.shape[fork.span(above)]))


def _only_corrects_an_addition(base: list[bytes], upstream: list[bytes], fork: list[bytes]) -> bool:
    """Whether the newer text only added to the fork's, and the fix only rewrites what was added.

    The fork would then get a piece of a feature that it lacks, such as a setting that nothing reads.
    """
    additions, fixes = diff(fork, base), diff(base, upstream)
    return (
        all(one.start == one.end for one in additions)
        and any(fix.new_start < fix.new_end for fix in fixes)
        and all(any(one.new_start <= fix.start and fix.end <= one.new_end for one in additions) for fix in fixes)
    )


def _keeps_newer_constant(sides: FileVersions, base_tokens: list[bytes], fork_tokens: list[bytes]) -> bool:
    """Whether the fix writes again a constant that came with the newer text, where the fork has another.

    The fix then only passes on a choice of the commit that the fork lacks, and may need the rest of that commit.
    """
    written = set().union(*(_names(sides.upstream, range(*passage.span[2:])) for passage in sides.passages))
    newer, older = (
        {token for token in these if token.isupper() and token not in those}
        for these, those in ((base_tokens, fork_tokens), (fork_tokens, base_tokens))
    )
    return bool(newer & written and older - written)


def needs_newer_member(sides: FileVersions, span: Edit, edits: Sequence[FileEdit], plan: Plan) -> bool:
    """Whether the fix's new lines use an attribute that came with `edits`, those of the commit that the fork lacks.

    The static checks miss it where the object's class is unknown and another class has an attribute of that name.
    """
    upstream, fork = sides.upstream, sides.fork
    written = b"".join(upstream.shape[upstream.span(one)] for one in range(span.new_start, span.new_end))
    for name in {found[1] for found in _MEMBER_USE.finditer(written) if found[0] not in fork.shape}:
        defines = re.compile(_MEMBER_DEFINITION.replace(b"NAME", name), re.MULTILINE).search
        for edit in (edit for edit in edits if name in edit.text and is_product(edit.path)):
            if any(defines(line) for block in edit.blocks for line in block.added):
                file = plan.after.read(fork_path(edit.path, plan.adapter, plan.tree))
                if not (file and defines(file.data)):
                    return True
    return False


def moved_in_fork_spelling(sides: FileVersions, span: Edit) -> list[Splice] | None:
    """Puts the fork's version of each statement that the fix only moves into upstream's lines.

    None if the fix writes such a statement again with changes, or moves one that the fork lacks.
    """
    base, upstream, fork = sides.base, sides.upstream, sides.fork
    added = [one for passage in sides.passages for one in code_statements(upstream, range(*passage.span[2:]))]
    splices = []
    for index in code_statements(base, range(span.start, span.end)):
        own = sides.partner(index)
        if own is not None and fork.key(own) == base.key(index):
            continue
        for new in (one for one in added if likeness(base, index, upstream, one) > _NEARLY_EQUAL):
            if own is not None and upstream.key(new) == base.key(index):
                text = Margin(fork.indent(own), upstream.indent(new)).statement(fork, own)
                splices.append(Splice(upstream.statements[new].first, upstream.statements[new].last, text))
            elif not edit_replaces_each_difference(sides, index, new):
                return None
    return splices


def _only_the_fork_uses(sides: FileVersions, name: bytes, own: range) -> bool:
    """Whether upstream's file has lost a name, and the fork's uses it outside the statements `own`."""
    fork, word = sides.fork, re.compile(rb"\b%b\b" % re.escape(name))
    if word.search(sides.base.shape):
        return False
    users = (fork.at_line(fork.line_at(found.start())) for found in word.finditer(fork.shape))
    return any(index not in own and not is_import(fork, index) for index in users)


def _nesting(source: Source, indices: range) -> tuple[int, int]:
    """How many blocks the statements close that began above them, and how many they leave open."""
    statements = source.statements[indices.start : indices.stop]
    return (
        sum(0 <= one.opener < indices.start for one in statements),
        sum(one.closer >= indices.stop for one in statements),
    )


def _tokens(source: Source, indices: range) -> list[bytes]:
    return [token for index in indices for token in _TOKEN.findall(source.code[source.span(index)])]


def _names(source: Source, indices: range) -> set[bytes]:
    words = {word for index in indices for word in WORD.findall(source.shape[source.span(index)])}
    return words - source.lexicon.keywords - {b"self"}
