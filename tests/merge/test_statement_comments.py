"""Where the comments inside a long statement go when both sides have edited it."""

from backport.merge.statement import merge_statement
from backport.syntax.tokens import lexicon_of


def test_the_comments_of_a_new_entry_stay_above_it_and_in_order():
    table = 'LIMITS = {{\n    "rows": 1,\n{}    "depth": 3,\n}}\n'.format
    new, own = '    # In megabytes.\n    # Zero turns it off.\n    "memory": 2,\n', '    "lanes": 4,\n'
    versions = (table(entries).encode() for entries in ("", new, own))
    merged, _ = merge_statement(lexicon_of("limits.py"), *versions)
    assert merged.decode() in (table(own + new), table(new + own))
