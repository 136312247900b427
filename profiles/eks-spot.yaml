# EKS managed node groups on spot capacity.
#
# EKS adds no taint to them. Karpenter's nodes have karpenter.sh/capacity-type=spot instead.
version: 1
pools:
  spot:
    labels: {eks.amazonaws.com/capacityType: SPOT}
rules:
  # A spot node can go at any moment, so workloads with volumes stay off.
  - exclude: {storage: true}
    pool: spot
