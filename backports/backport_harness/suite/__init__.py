"""Runs a fork's pytest files in a scratch copy, where they import the fork in the usual way."""
