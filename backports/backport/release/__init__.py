"""Releases from a package index, as plain folders. None of their code runs."""
