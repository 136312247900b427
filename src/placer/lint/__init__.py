"""Checks on workloads as they stand, and the reading of the scheduler's own messages."""
