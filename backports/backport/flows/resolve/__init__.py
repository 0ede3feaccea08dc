"""Ways past a conflict."""
