"""Structural edits: patterns that ignore layout, comments and line numbers."""
