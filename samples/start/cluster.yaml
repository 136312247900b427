# A small cluster, cut down to what placer reads: two pools, two Deployments, and a pod that is Pending.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: general-1
      labels: {eks.amazonaws.com/nodegroup: general, kubernetes.io/hostname: general-1}
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: gpu-1
      labels: {eks.amazonaws.com/nodegroup: gpu, example.com/card: a10, kubernetes.io/hostname: gpu-1}
    spec:
      taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
    status:
      allocatable: {cpu: "8", memory: 32Gi, pods: "110", nvidia.com/gpu: "2"}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: trainer-6d4f9-k2x8p
      namespace: research
      labels: {app: trainer, pod-template-hash: 6d4f9}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: trainer-6d4f9, controller: true}]
    spec:
      nodeName: gpu-1
      nodeSelector: {example.com/card: a10}
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
        - name: trainer
          image: registry.example/research/trainer:1.4
          resources: {requests: {cpu: "2", nvidia.com/gpu: 1}, limits: {nvidia.com/gpu: 1}}
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-7c5b8-q9w4z
      namespace: shop
      labels: {app: web, pod-template-hash: 7c5b8}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7c5b8, controller: true}]
    spec:
      nodeName: general-1
      containers:
        - name: web
          image: registry.example/shop/web:1
          resources: {requests: {cpu: 2500m}}
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata: {name: report, namespace: shop}
    spec:
      containers:
        - name: report
          image: registry.example/shop/report:1
          resources: {requests: {cpu: "2"}}
    status: {phase: Pending}
