"""Profiles: their model, how they are found and read, and which rule a workload gets."""
