"""Reads models."""
