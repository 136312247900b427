"""The fields of Kubernetes' controllers, and of the objects that admit or protect their pods."""

from __future__ import annotations

from placer.kube.field_tables.table import KindTable

TABLES: dict[tuple[str, str], KindTable] = {}
