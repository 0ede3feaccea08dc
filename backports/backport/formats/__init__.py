"""The files that users store. Each structure here is also the source of a published JSON Schema."""
