apiVersion: apps/v1
kind: Deployment
metadata: {name: ranker, namespace: shop}
spec:
  selector:
    matchLabels: {app: ranker}
  template:
    metadata:
      labels: {app: ranker}
    spec:
      containers:
        - name: ranker
          image: registry.example/shop/ranker:2.0
          resources:
            limits:
              nvidia.com/gpu: 1  # one card is enough
