"""Merge: carry a change into the fork's files. Pure, and a conflict is a value."""
