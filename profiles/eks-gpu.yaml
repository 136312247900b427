# EKS GPU nodes, for workloads that ask for a GPU.
#
# EKS adds no taint itself; this is the customary one. The label comes from NVIDIA's GPU
# operator, so check that your nodes have it.
version: 1
pools:
  gpu:
    labels: {nvidia.com/gpu.present: "true"}
    taints: ["nvidia.com/gpu:NoSchedule"]
rules:
  - match: {requests: nvidia.com/gpu}
    pool: gpu
