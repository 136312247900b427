# GKE Arm pools.
#
# This takes every image to have an arm64 build. To be sure, extend it with the rule
# `architectures: any`.
version: 1
pools:
  arm:
    labels: {kubernetes.io/arch: arm64}
    taints: ["kubernetes.io/arch=arm64:NoSchedule"]
rules:
  - pool: arm
