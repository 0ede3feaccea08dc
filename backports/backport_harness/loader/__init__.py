"""Imports a tree's modules so that a top-level statement runs only when a name that it binds is needed."""
