# 🚀 é
apiVersion: v1
kind: Pod
metadata:
  name: app
  annotations: {a: "x y"}
spec:
  containers:
  - name: app
    image: app:1
  nodeSelector:
    pool: ml
  tolerations:
  - key: dedicated
    operator: Equal
    value: ml
    effect: NoSchedule
