apiVersion: v1
kind: Pod
metadata:
  name: gateway
spec:
  containers:
    - name: gateway
      image: registry.example/edge/gateway:2.1
---
apiVersion: v1
kind: Pod
metadata:
  name: ledger
spec:
  initContainers:
    - name: migrate
      image: registry.example/edge/migrate:1.0
  containers:
    - name: ledger
      image: registry.example/edge/gateway:2.1
