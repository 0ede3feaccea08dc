"""The split of a GDN batch into decodes and prefills, with its initial-state flags and state indices."""
