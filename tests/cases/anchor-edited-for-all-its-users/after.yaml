apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Pod
  metadata: {name: a}
  spec: &s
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
- apiVersion: v1
  kind: Pod
  metadata: {name: b}
  spec: *s
