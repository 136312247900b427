# AKS spot pools.
version: 1
pools:
  spot:
    labels: {kubernetes.azure.com/scalesetpriority: spot}
    taints: ["kubernetes.azure.com/scalesetpriority=spot:NoSchedule"]
rules:
  # A spot node can go at any moment, so workloads with volumes stay off.
  - exclude: {storage: true}
    pool: spot
