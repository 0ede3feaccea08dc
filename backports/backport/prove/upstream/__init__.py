"""The tests that came with an upstream commit. They declare nothing, and were not written for this machine."""
