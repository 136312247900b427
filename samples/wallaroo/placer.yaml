# A site with its own storage nodes, all nodes reserved, and a GPU pool.
version: 1
extends: [wallaroo]
pools:
  general:
    labels: {wallaroo.ai/node-purpose: general}
    taints: ["wallaroo.ai/reserved=true:NoSchedule"]
  persistent:
    labels: {example.com/pool: storage}
    taints: ["example.com/storage=true:NoSchedule", "wallaroo.ai/reserved=true:NoSchedule"]
  pipelines:
    labels: {wallaroo.ai/node-purpose: pipelines}
    taints: ["wallaroo.ai/pipelines=true:NoSchedule", "wallaroo.ai/reserved=true:NoSchedule"]
  gpu:
    labels: {wallaroo.ai/node-purpose: pipelines, wallaroo.ai/accelerator: a100}
    taints: ["wallaroo.ai/pipelines=true:NoSchedule", "wallaroo.ai/reserved=true:NoSchedule"]
rules:
  - match: {requests: nvidia.com/gpu}
    pool: gpu
