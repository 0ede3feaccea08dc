"""The stages put together, one module for each thing that a user asks for."""
