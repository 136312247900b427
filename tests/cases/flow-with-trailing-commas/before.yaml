apiVersion: v1
kind: Pod
metadata:
  name: app
spec:
  nodeSelector: {
    disk: nvme,  # fast
  }
  tolerations: [
    {key: a}  # first
  ]
