"""The input: its files, the documents in them, and the objects in those."""
