apiVersion: v1
kind: Pod
metadata:
  name: app
spec:
  nodeSelector:
    pool: web  # old
    tier: front
    disk: nvme
  tolerations:
  - {key: web, operator: Exists}
  # by hand
  - key: mine
