"""Every patch set on every fork."""
