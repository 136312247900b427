# Every key of profile version 1.
version: 1
extends: [eks-spot]
onConflict: fail
pools:
  general:
    labels: {example.com/pool: general}
    otherLabels: {kubernetes.io/arch: [amd64, arm64], example.com/disk: ssd}
    capacity: {cpu: 8, memory: 30Gi}
  gpu:
    labels: {example.com/pool: gpu}
    taints: ["nvidia.com/gpu=present:NoSchedule", {key: example.com/team, value: ml, effect: NO_EXECUTE}]
    tolerate: exists
    capacity: {cpu: 32, memory: 240Gi, nvidia.com/gpu: 4}
    tolerations: [{key: example.com/drain, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]
    resources: {requests: {cpu: 2}, limits: {memory: 8Gi}}
    workloadLabels: {example.com/queue: gpu}
rules:
  - {match: {annotations: example.com/frozen}, skip: frozen by its team}
  - {match: {kind: DaemonSet}, pool: "*", mode: tolerate}
  - match: [{requests: nvidia.com/gpu}, {component: worker, storage: false}]
    exclude: {namespace: kube-*}
    pool: gpu
    container: app
    resources: {limits: {cpu: 4}}
    onConflict: replace
  - match: {name: web*, image: "registry.example/*", labels: "tier in (front)", expr: "spec.replicas > `1`"}
    pool: general
    architectures: [arm64, amd64]
  - {pool: [general, gpu], mode: prefer}
values:
  - {pool: gpu, at: [server], nodeSelector: pod.nodeSelector, tolerations: tolerations, affinity: null, mode: require, onConflict: keep}
kinds:
  example.com/Trainer:
    - {path: spec.worker, nodeSelector: nodes, tolerations: tolerations, affinity: null, containers: [containers], component: worker}
