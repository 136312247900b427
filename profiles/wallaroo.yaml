# Wallaroo's general, persistent and pipelines pools, for manifests and Helm values.
#
# To use your own taints and labels, extend it. A pool of the same name replaces the one here:
#
#   version: 1
#   extends: [wallaroo]
#   pools:
#     persistent:
#       labels: {example.com/pool: storage}
#       taints: [example.com/storage=true:NoSchedule, wallaroo.ai/reserved=true:NoSchedule]
#     gpu:
#       labels: {wallaroo.ai/node-purpose: pipelines, wallaroo.ai/accelerator: a100}
#       taints: [wallaroo.ai/pipelines=true:NoSchedule]
#       tolerate: exists
#   rules:
#     - match: {requests: nvidia.com/gpu}
#       pool: gpu
version: 1
pools:
  general:
    labels: {wallaroo.ai/node-purpose: general}
  persistent:
    labels: {wallaroo.ai/node-purpose: persistent}
    taints: ["wallaroo.ai/persistent=true:NoSchedule"]
    tolerate: exists
  pipelines:
    labels: {wallaroo.ai/node-purpose: pipelines}
    taints: ["wallaroo.ai/pipelines=true:NoSchedule"]
    tolerate: exists
rules:
  - match: {kind: DaemonSet}
    pool: "*"
    mode: tolerate
  - match:
      name: [engine, "engine-*", "*-engine", "*-engine-*", "*enginelb*", "*engineaux*"]
    pool: pipelines
  - match:
      - name: ["*plateau*", "*jupyter*", hub, "*minio*", "*postgres*", "*prometheus*", "*wallsvc*"]
      - name: [nats, "nats-*", "*-nats", "*-nats-*"]
      - storage: true
    pool: persistent
  - pool: general
values:
  # The top level does not reach nats, minio or fluent-bit.
  - {pool: general, at: .}
  - pool: persistent
    at: [plateau, jupyter, minio, postgres, prometheus, wallsvc, nats.podTemplate.merge.spec]
  - {pool: persistent, at: jupyter, nodeSelector: labNodeSelector, tolerations: labTolerations}
  - {pool: pipelines, at: [engine, enginelb, engineAux]}
  # The log agent runs on every node.
  - {pool: "*", at: fluent-bit, mode: tolerate}
