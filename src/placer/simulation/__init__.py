"""Play a release out on a cluster, and say how sure the result is."""
