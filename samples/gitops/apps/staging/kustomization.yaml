apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
images:
  - {name: registry.example/shop/web, newTag: 1.5-rc1}
patches:
  - target: {kind: Deployment, name: web}
    patch: |
      # One zone is enough here.
      - op: add
        path: /spec/template/spec/nodeSelector
        value:
          topology.kubernetes.io/zone: eu-west-1a
