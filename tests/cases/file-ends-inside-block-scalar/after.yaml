apiVersion: v1
kind: Pod
metadata:
  name: app
spec:
  nodeSelector:
    pool: ml
  tolerations:
  - key: dedicated
    operator: Equal
    value: ml
    effect: NoSchedule
  containers:
  - name: app
    image: app:1
    command:
    - |
      run