# EKS Graviton nodes.
#
# This takes every image to have an arm64 build. To be sure, extend it with the rule
# `architectures: any`. EKS adds no taint to Arm nodes.
version: 1
pools:
  arm:
    labels: {kubernetes.io/arch: arm64}
rules:
  - pool: arm
