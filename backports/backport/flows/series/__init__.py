"""The fixes that a fork carries, over time."""
