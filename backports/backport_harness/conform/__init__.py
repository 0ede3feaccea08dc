"""Compares a fork's implementations with the references. An adapter's bridges say how to call them."""
