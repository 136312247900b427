# placer keeps this file. Each patch places one object of this kustomization's build.
---
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: place-deployment-web
target:
  group: apps
  kind: Deployment
  name: web
patch: |
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
  spec:
    template:
      spec:
        nodeSelector:
          pool: spot
        tolerations:
          - key: spot
            operator: Equal
            value: "true"
            effect: NoSchedule
