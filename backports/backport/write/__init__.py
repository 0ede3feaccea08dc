"""Write: put a plan on disk and into git, all or nothing."""
