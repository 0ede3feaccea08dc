"""Turns evidence into a status and a proof grade. No other package makes either."""
