"""Prove: run a regression on the fork's own code, without the fix and with it."""
