"""The fields of Flux's objects."""

from __future__ import annotations

from placer.kube.field_tables.table import KindTable

TABLES: dict[tuple[str, str], KindTable] = {}
