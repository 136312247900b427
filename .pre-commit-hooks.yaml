- id: placer
  name: placer
  description: Add each workload's tolerations, selectors and affinity from placer.yaml.
  entry: placer apply --in-place --only-manifests
  language: python
  types_or: [yaml, json]
  require_serial: true
- id: placer-check
  name: placer check
  description: Report workloads that would stay Pending on the pools in placer.yaml.
  entry: placer check --only-manifests
  language: python
  types_or: [yaml, json]
  require_serial: true
