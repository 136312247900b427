apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: metrics
  namespace: argocd
spec:
  project: default
  destination:
    name: in-cluster
    namespace: monitoring
  source:
    repoURL: https://git.example/shop/gitops.git
    targetRevision: main
    path: charts/service
    helm:
      values: |
        # Upgrade this together with the dashboards.
        image: registry.example/ops/metrics:2.8
