"""The tables of the selectors, taints and tolerations that many kinds hold."""

from __future__ import annotations

from placer.kube.field_tables.table import FieldTable

REQUIREMENT = FieldTable(modelled="key operator values")
LABEL_SELECTOR = FieldTable({"matchExpressions": REQUIREMENT}, modelled="matchLabels")
NODE_SELECTOR_TERM = FieldTable({"matchExpressions": REQUIREMENT, "matchFields": REQUIREMENT})
NODE_SELECTOR = FieldTable({"nodeSelectorTerms": NODE_SELECTOR_TERM})
TAINT = FieldTable(modelled="key value effect", no_bearing="timeAdded")
TOLERATION = FieldTable(modelled="key operator value effect tolerationSeconds")
