"""Rust, YAML, TOML, JSON, CMake and Dockerfiles, read as lines within named blocks."""
