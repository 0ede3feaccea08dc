"""The merge by lines within named blocks, for the languages of `syntax/blocks/`."""
