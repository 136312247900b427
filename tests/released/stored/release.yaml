apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: studio, namespace: shop}
spec: {interval: 1h, url: "https://charts.example"}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: shop
  namespace: shop
spec:
  interval: 1h  # hourly
  chart:
    spec: {chart: studio, version: "1.2.0", sourceRef: {kind: HelmRepository, name: studio}}
  postRenderers:
    - kustomize:
        patches:
          - target:
              kind: Deployment
              name: web
            patch: |
              # placer keeps this patch, as the chart's values cannot place this pod.
              - op: add
                path: "/spec/template/spec/nodeSelector"
                value:
                  pool: spot
              - op: add
                path: "/spec/template/spec/tolerations"
                value:
                  - key: spot
                    operator: Equal
                    value: "true"
                    effect: NoSchedule
