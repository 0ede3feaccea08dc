"""Read: files, commits and targets become values."""
