- id: placer
  name: placer
  description: Add each workload's tolerations, selectors and affinity from placer.yaml.
  entry: placer apply --in-place --only-manifests
  language: python
  files: (?i)\.(ya?ml|json|tpl|gotmpl|tgz)$
  require_serial: true
  verbose: true
- id: placer-check
  name: placer check
  description: Report workloads that would stay Pending on the pools in placer.yaml.
  entry: placer check --only-manifests --quiet
  language: python
  files: (?i)\.(ya?ml|json|tpl|gotmpl|tgz)$
  require_serial: true
  verbose: true
