"""Say why a pod is Pending, and what to do about it."""
