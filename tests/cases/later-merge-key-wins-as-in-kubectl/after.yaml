x: &s {nodeSelector: {disk: nvme}}
apiVersion: v1
kind: Pod
metadata:
  name: app
spec:
  nodeSelector: {disk: nvme, pool: ml}
  tolerations:
  - key: dedicated
    operator: Equal
    value: ml
    effect: NoSchedule
