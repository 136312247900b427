apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Pod
  metadata: {name: a}
  spec: &s
    nodeSelector: {disk: nvme}
- apiVersion: v1
  kind: Pod
  metadata: {name: b}
  spec:
    <<: *s
    nodeSelector:
      disk: nvme
      pool: ml
    tolerations:
    - key: dedicated
      operator: Equal
      value: ml
      effect: NoSchedule
