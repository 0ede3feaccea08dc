"""Static checks of Python. Nothing of the fork is imported or run."""
