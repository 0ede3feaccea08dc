"""What upstream's history says about a fix: causes, prerequisites and follow-ups."""
