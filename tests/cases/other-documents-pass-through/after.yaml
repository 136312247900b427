%YAML 1.1
--- # first
kind: ConfigMap
apiVersion: v1
data: {a: = }
...
---
---
- !Ref x
---apiVersion: v1
kind: Pod
metadata:
  name: app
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
