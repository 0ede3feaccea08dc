"""Gathers what `report` shows: a fork's records, and the product that they are about."""
