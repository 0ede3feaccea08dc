"""Rewrites patches for a new release. `run` has the steps, from `inputs` to `output`."""
