"""A real cluster: reading what was saved of it, and the pools that can grow in it."""
