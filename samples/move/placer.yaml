pools:
  old:
    labels: {eks.amazonaws.com/nodegroup: batch}
    taints: ["dedicated=batch:NoSchedule"]
    retired: replaced by Karpenter
  new:
    labels: {karpenter.sh/nodepool: batch}
    taints: ["example.com/batch=true:NoSchedule"]
rules:
  - {match: {kind: DaemonSet}, pool: "*"}
  - pool: new
