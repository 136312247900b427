apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: cache
spec:
  interval: 30m
  chart:
    spec:
      chart: ./charts/service
      sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
  values:
    image: registry.example/shop/cache:7
