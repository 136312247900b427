nodeSelector: {}
tolerations: []
postgres:
  nodeSelector:
    wallaroo.ai/node-purpose: persistent
  tolerations:
    - {key: example.com/maintenance, operator: Exists}
minio: {}
plateau: {}
prometheus: {}
wallsvc: {}
engine: {}
enginelb: {}
engineAux: {}
fluent-bit: {}
jupyter: {}
nats:
  podTemplate:
    merge:
      spec: {}
