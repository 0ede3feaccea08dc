"""Places hunks that come without the files they were made from."""
