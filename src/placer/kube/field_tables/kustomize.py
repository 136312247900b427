"""The fields of a kustomization."""

from __future__ import annotations

from placer.kube.field_tables.table import KindTable

TABLES: dict[tuple[str, str], KindTable] = {}
