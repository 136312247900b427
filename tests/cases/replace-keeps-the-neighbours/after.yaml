apiVersion: v1
kind: Pod
metadata:
  name: app
spec:
  nodeSelector:
    pool: ml  # old
    disk: nvme
  tolerations:
  # by hand
  - key: mine
