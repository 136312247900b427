nodeSelector: {}
tolerations: []
postgres:
  nodeSelector:
    wallaroo.ai/node-purpose: persistent
  tolerations:
    - {key: example.com/maintenance, operator: Exists}
minio: {}
engine: {}
jupyter: {}
nats:
  podTemplate:
    merge:
      spec: {}
