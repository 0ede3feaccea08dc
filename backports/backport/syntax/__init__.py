"""What the tool knows about languages."""
