apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Pod
  metadata: {name: a}
  spec: &s
    hostname: x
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
  spec:
    subdomain: z
    hostname: x
