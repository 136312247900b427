"""Helm charts and their releases: render them, and find the values that place their pods."""
