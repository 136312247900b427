"""Everything that a user or a program reads. The only user of rich."""
