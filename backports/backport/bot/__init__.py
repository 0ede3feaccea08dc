"""One scheduled run. `prepare` scans and proves, `publish` writes to the forge, and `handover` joins two jobs."""
