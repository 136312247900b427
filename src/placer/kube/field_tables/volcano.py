"""The fields of Volcano's objects, and of the coscheduling plugin's."""

from __future__ import annotations

from placer.kube.field_tables.table import FieldTable, KindTable

POD_MARKS = FieldTable()
"""The labels and annotations that it reads on a workload and on its pods."""

TABLES: dict[tuple[str, str], KindTable] = {}
