"""Carries a change into a tree, without touching the machine. Start at `files.merge_change`.

`files` handles whole files, `content` one file's content, `text` three whole texts, and `hunks/` a patch that has no
whole texts. `code` merges Python and C by statements, and `blocks/` other languages by their blocks.

The base is upstream's file before the fix. A passage is a run of statements that the fix changes, and a statement's
partner is the same statement in another version of the file. A sketch is a statement's text without layout, and the
room is what the fork has between the partners of a passage's neighbours.
"""
