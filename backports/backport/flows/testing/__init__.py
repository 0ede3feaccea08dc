"""Ways to a proof for a fix that brings no test of its own, or that is in the fork already."""
