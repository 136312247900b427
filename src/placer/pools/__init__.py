"""The nodes that a pool can supply, and groups of real nodes: what a pod is judged against."""
