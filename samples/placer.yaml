# Three pools, for shop.yaml, chart/ and kustomize/.
version: 1
pools:
  general:
    labels: {example.com/pool: general}
    capacity: {cpu: 8, memory: 30Gi}
  storage:
    labels: {example.com/pool: storage}
    taints: ["example.com/storage=true:NoSchedule"]
    capacity: {cpu: 8, memory: 60Gi}
  gpu:
    labels: {example.com/pool: gpu}
    taints: ["nvidia.com/gpu=present:NoSchedule"]
    capacity: {cpu: 32, memory: 240Gi, nvidia.com/gpu: 4}
rules:
  - match: {kind: DaemonSet}
    pool: "*"
    mode: tolerate
  - match: {requests: nvidia.com/gpu}
    pool: gpu
  - match:
      - storage: true
      - labels: {example.com/tier: data}
    pool: storage
  - pool: general
