"""The clouds' instance types: their sizes, their labels, and how much of each a pod can use."""
