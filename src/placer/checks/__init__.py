"""Checks on workloads as they stand, one to a module."""
