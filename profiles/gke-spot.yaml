# GKE Spot VMs.
#
# GKE adds the taint itself only to auto-provisioned pools.
version: 1
pools:
  spot:
    labels: {cloud.google.com/gke-spot: "true"}
    taints: ["cloud.google.com/gke-spot=true:NoSchedule"]
rules:
  # A spot node can go at any moment, so workloads with volumes stay off.
  - exclude: {storage: true}
    pool: spot
