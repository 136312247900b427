"""The pipeline, its stages, and the list of them that each command runs."""
