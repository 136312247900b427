apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop, labels: {tier: front}}
spec:
  replicas: 2
  template:
    spec:
      containers:
        - {name: app, image: "registry.example/web:1"}
---
apiVersion: v1
kind: Pod
metadata: {name: train, namespace: shop}
spec:
  nodeSelector:
    example.com/pool: general
  containers:
    - name: app
      image: registry.example/web:1
      resources:
        limits:
          nvidia.com/gpu: 1
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: shop}
spec:
  template:
    spec:
      containers:
        - {name: app, image: "registry.example/web:1"}
---
apiVersion: example.com/v1
kind: Trainer
metadata: {name: tune, namespace: shop}
spec:
  worker:
    containers:
      - name: app
        image: registry.example/web:1
---
apiVersion: v1
kind: Pod
metadata: {name: frozen, namespace: shop, annotations: {example.com/frozen: "yes"}}
spec:
  containers:
    - {name: app, image: "registry.example/web:1"}
---
apiVersion: v1
kind: Pod
metadata: {name: other, namespace: shop}
spec:
  containers:
    - {name: app, image: "registry.example/web:1"}
---
apiVersion: example.com/v1
kind: Unknown
metadata: {name: unknown, namespace: shop}
spec:
  containers:
    - {name: app, image: "registry.example/web:1"}
