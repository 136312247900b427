apiVersion: placer/v1
kind: Placer
metadata:
  name: placer
  annotations:
    config.kubernetes.io/function: |
      exec: {path: placer}
spec:
  extends: [../placer.yaml]
