apiVersion: v1
kind: Pod
metadata:
  name: app
  labels: &l
    app: web
spec:
  nodeSelector: *l
  tolerations:
  - key: dedicated
    operator: Equal
    value: ml
    effect: NoSchedule
