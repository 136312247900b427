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
- apiVersion: v1
  kind: Pod
  metadata: {name: b}
  spec: *s
