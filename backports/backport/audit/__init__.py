"""Checks a fork's records and code against each other, offline, without running any of it."""
