apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  nodeSelector:
    pool: ml
  tolerations:
    - key: dedicated
      operator: Equal
      value: ml
      effect: NoSchedule
  containers: [{name: a, image: a}]
