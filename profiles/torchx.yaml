# TorchX training jobs (Volcano) on a tainted EKS GPU pool.
#
# Extend it and replace the pool with your own labels and taints, or with what
# `placer import` makes of your NodePool or node group.
version: 1
pools:
  training:
    labels: {karpenter.sh/nodepool: training, karpenter.sh/capacity-type: on-demand}
    taints: ["nvidia.com/gpu:NoSchedule"]
rules:
  - match:
      - kind: batch.volcano.sh/Job
      - labels: {app.kubernetes.io/managed-by: torchx.pytorch.org}
    pool: training
