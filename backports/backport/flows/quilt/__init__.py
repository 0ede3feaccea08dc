"""Quilt series with DEP-3 headers, in and out."""
