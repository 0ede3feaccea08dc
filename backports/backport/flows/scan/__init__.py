"""Triage of the upstream fixes that a fork lacks."""
