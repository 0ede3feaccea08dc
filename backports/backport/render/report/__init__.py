"""Turns records and results into documents for people and for other tools."""
