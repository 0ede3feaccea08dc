"""Track buffers: the static rows of a captured prefill graph, the checkpoint scatter, and prefix restore."""
