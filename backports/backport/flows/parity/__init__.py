"""Compares a model's output with and without a fix."""
