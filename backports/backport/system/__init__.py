"""The machine: git, other programs, the disk and the cache. Only this package starts a process."""
