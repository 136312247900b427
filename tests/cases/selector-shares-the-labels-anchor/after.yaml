apiVersion: v1
kind: Pod
metadata:
  name: app
  labels: &l
    app: web
spec:
  nodeSelector:
    app: web
    pool: ml
  tolerations:
  - key: dedicated
    operator: Equal
    value: ml
    effect: NoSchedule
