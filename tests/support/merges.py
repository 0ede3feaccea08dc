"""Small three-way merges, written as one text and the replacements that each side makes in it."""

from textwrap import dedent

from backport.merge.files import merge_change
from backport.model.change import Change, FileChange
from backport.model.values import replace
from backport.patch.diffs import hunks_between
from support.git import encode, memory_tree


def text(source):
    return dedent(source).lstrip("\n")


def edited(source, *replacements):
    """Each replacement has to fit exactly once, so that a fixture cannot silently test nothing."""
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert source.count(old) == 1, (old, source)
        source = source.replace(old, new)
    return source


def edit(path, old, new):
    return FileChange(path, path, encode(old), encode(new))


def merge(base, upstream, fork, path="ops.py"):
    return merge_change(Change((edit(path, base, upstream),)), memory_tree({path: fork}))


def as_images(file):
    return file


def as_hunks(file):
    """The change as a patch file or a record has it."""
    return replace(file, old=None, new=None, hunks=hunks_between(file.path, file.old, file.new))


FORMS = (as_images, as_hunks)


def merge_into(form, path, base, upstream, files):
    return merge_change(Change((form(edit(path, base, upstream)),)), memory_tree(files))


def answer(form, path, base, upstream, files):
    merged = merge_into(form, path, base, upstream, files)
    return "conflict" if merged.conflicts else "applies" if merged.files else "present"


def assert_lands(base, upstream, fork, expected, rule, path="ops.py"):
    """The result is exactly this, the rule is named, and a second run finds the change present."""
    merged = merge(base, upstream, fork, path)
    assert not merged.conflicts
    assert merged.files[path].data.decode() == expected
    assert rule in {hunk.rule for hunk in merged.hunks}
    assert all(
        hunk.method == ("exact" if hunk.rule == "lines" else "resolved") for hunk in merged.hunks if not hunk.note
    )
    assert_present(base, upstream, expected, path)


def assert_present(base, upstream, fork, path="ops.py"):
    merged = merge(base, upstream, fork, path)
    assert (merged.files, merged.conflicts) == ({}, [])


def assert_stops(base, upstream, fork, reason, path="ops.py"):
    """Nothing is written, the reason is given, and the fork's side of the regions is the fork."""
    merged = merge(base, upstream, fork, path)
    assert not merged.files
    assert merged.conflicts
    assert reason in merged.conflicts[0].message
    regions = merged.regions.get(path, [encode(fork)])
    assert b"".join(one if isinstance(one, bytes) else one.fork for one in regions) == encode(fork)
