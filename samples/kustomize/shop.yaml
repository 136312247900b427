apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: registry.example/shop/web:1.4
          envFrom:
            - configMapRef: {name: settings}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  labels:
    example.com/tier: data
spec:
  serviceName: db
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
        - name: db
          image: registry.example/shop/db:16
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ranker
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
