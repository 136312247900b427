"""Errors, notes, where in the user's files they point, and the words that they are made of."""
