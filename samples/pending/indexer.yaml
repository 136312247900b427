apiVersion: apps/v1
kind: Deployment
metadata:
  name: indexer
spec:
  selector:
    matchLabels: {app: indexer}
  template:
    metadata:
      labels: {app: indexer}
    spec:
      nodeSelector:
        example.com/pool: storage
      containers:
        - name: indexer
          image: registry.example/shop/indexer:1.0
