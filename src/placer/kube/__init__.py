"""Kubernetes' own rules for kinds, pods and scheduling. Knows nothing of YAML."""
