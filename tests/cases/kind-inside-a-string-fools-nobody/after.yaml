note: "a
kind: ConfigMap
b"
apiVersion: v1
"kind": Pod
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
