"""The quantising stores of a paged KV cache: FP8 with a scale per tensor, INT8 with one per token and head."""
