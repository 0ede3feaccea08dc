"""Check: does the merged result hold together? Pure."""
