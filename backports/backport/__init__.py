"""Carry upstream fixes into forks, and prove them there."""

__version__ = "0.1.0"
