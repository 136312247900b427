# GKE GPU pools, for workloads that ask for a GPU.
#
# The request itself keeps a pod to GPU nodes. To choose a model, extend this and give the pool
# `labels: {cloud.google.com/gke-accelerator: nvidia-l4}`.
version: 1
pools:
  gpu:
    taints: ["nvidia.com/gpu=present:NoSchedule"]
rules:
  - match: {requests: nvidia.com/gpu}
    pool: gpu
