"""Record: the provenance of what was done."""
