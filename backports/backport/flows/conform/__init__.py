"""Runs a fork's kernels against the references, and an adapter's declarations against the fork."""
