apiVersion: v1
kind: Pod
metadata:
  name: app
spec:
  containers:
  - name: app
    image: app:1
    command:
    - |+
      run

  nodeSelector:
    pool: ml
  tolerations:
  - key: dedicated
    operator: Equal
    value: ml
    effect: NoSchedule
# end
