"""A toy engine, for the walk-through of a patch series."""
