# AKS GPU pools, for workloads that ask for a GPU.
#
# AKS adds no taint itself; this is the one that its guides pass to --node-taints.
version: 1
pools:
  gpu:
    labels: {kubernetes.azure.com/accelerator: nvidia}
    taints: ["sku=gpu:NoSchedule"]
rules:
  - match: {requests: nvidia.com/gpu}
    pool: gpu
