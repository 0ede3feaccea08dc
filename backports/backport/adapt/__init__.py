"""Adapt: rewrite an upstream change by an adapter's declared rules. Pure."""
