"""The plan: adapt, merge and check a fix, all in memory. A dry run and a real run build the same one."""
