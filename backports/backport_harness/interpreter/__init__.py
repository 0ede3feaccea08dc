"""Hooks into Triton's CPU interpreter: a bounds check, and repairs of the places where it differs from a GPU."""
