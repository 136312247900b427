"""The fields of volumes, claims and what provides them."""

from __future__ import annotations

from placer.kube.field_tables.table import KindTable

TABLES: dict[tuple[str, str], KindTable] = {}
