"""Causal grouped-query attention over a paged KV cache, for decode and prefill."""
