"""The values that the stages hand to each other. Nothing here reads a file or starts a process."""
