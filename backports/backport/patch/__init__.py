"""Diffs as text: `patchfile` reads them, and `diffs` writes them."""
