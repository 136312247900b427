apiVersion: v1
kind: Pod
metadata:
  name: app
spec:
  containers:
  - name: app
    image: app:1
    # args: [debug]
  nodeSelector:
    pool: ml
  tolerations:
  - key: dedicated
    operator: Equal
    value: ml
    effect: NoSchedule

# next
