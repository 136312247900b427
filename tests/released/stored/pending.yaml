# Stands in for the output of `placer snapshot`.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: edge-1
      labels: {example.com/pool: edge, kubernetes.io/hostname: edge-1}
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  - apiVersion: v1
    kind: Pod
    metadata: {name: proxy-old, namespace: shop}
    spec:
      nodeName: edge-1
      containers:
        - name: proxy
          image: registry.example/shop/proxy:1.0
          ports: [{containerPort: 443, hostPort: 443}]
          resources: {requests: {cpu: "3"}}
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata: {name: proxy-new, namespace: shop}
    spec:
      containers:
        - name: proxy
          image: registry.example/shop/proxy:1.1
          ports: [{containerPort: 443, hostPort: 443}]
    status: {phase: Pending}
  - apiVersion: v1
    kind: Pod
    metadata: {name: report, namespace: shop}
    spec:
      containers:
        - name: report
          image: registry.example/shop/report:1.0
          resources: {requests: {cpu: "2"}}
    status: {phase: Pending}
