apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Pod
  metadata: {name: a}
  spec: &s
    mode: 0440
- apiVersion: v1
  kind: Pod
  metadata: {name: b}
  spec: *s  # same
