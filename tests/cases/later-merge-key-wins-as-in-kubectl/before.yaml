x: &s {nodeSelector: {disk: nvme}}
apiVersion: v1
kind: Pod
metadata:
  name: app
spec:
  nodeSelector: {disk: hdd}
  <<: *s
  tolerations:
  - key: dedicated
    operator: Equal
    value: ml
    effect: NoSchedule
