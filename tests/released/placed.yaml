apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop, labels: {tier: front}}
spec:
  replicas: 2
  template:
    spec:
      containers:
        - {name: app, image: "registry.example/web:1"}
      nodeSelector:
        example.com/pool: general
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: kubernetes.io/arch
                    operator: In
                    values:
                      - arm64
                      - amd64
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - key: kubernetes.io/arch
                    operator: In
                    values:
                      - arm64
            - weight: 50
              preference:
                matchExpressions:
                  - key: kubernetes.io/arch
                    operator: In
                    values:
                      - amd64
---
apiVersion: v1
kind: Pod
metadata: {name: train, namespace: shop, labels: {example.com/queue: gpu}}
spec:
  nodeSelector:
    example.com/pool: gpu
  containers:
    - name: app
      image: registry.example/web:1
      resources:
        limits:
          nvidia.com/gpu: 1
          memory: 8Gi
          cpu: "4"
  tolerations:
    - key: nvidia.com/gpu
      operator: Exists
      effect: NoSchedule
    - key: example.com/team
      operator: Exists
      effect: NoExecute
    - key: example.com/drain
      operator: Exists
      effect: NoExecute
      tolerationSeconds: 60
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: shop}
spec:
  template:
    spec:
      containers:
        - {name: app, image: "registry.example/web:1"}
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
        - key: example.com/team
          operator: Exists
          effect: NoExecute
        - key: example.com/drain
          operator: Exists
          effect: NoExecute
          tolerationSeconds: 60
---
apiVersion: example.com/v1
kind: Trainer
metadata: {name: tune, namespace: shop, labels: {example.com/queue: gpu}}
spec:
  worker:
    containers:
      - name: app
        image: registry.example/web:1
        resources:
          limits:
            memory: 8Gi
            cpu: "4"
    nodes:
      example.com/pool: gpu
    tolerations:
      - key: nvidia.com/gpu
        operator: Exists
        effect: NoSchedule
      - key: example.com/team
        operator: Exists
        effect: NoExecute
      - key: example.com/drain
        operator: Exists
        effect: NoExecute
        tolerationSeconds: 60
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
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          preference:
            matchExpressions:
              - key: example.com/pool
                operator: In
                values:
                  - general
        - weight: 50
          preference:
            matchExpressions:
              - key: example.com/pool
                operator: In
                values:
                  - gpu
  tolerations:
    - key: nvidia.com/gpu
      operator: Exists
      effect: NoSchedule
    - key: example.com/team
      operator: Exists
      effect: NoExecute
    - key: example.com/drain
      operator: Exists
      effect: NoExecute
      tolerationSeconds: 60
---
apiVersion: example.com/v1
kind: Unknown
metadata: {name: unknown, namespace: shop}
spec:
  containers:
    - {name: app, image: "registry.example/web:1"}
