# Stands in for `kubectl get nodes -o yaml`.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: general-1
      labels: {example.com/pool: general, kubernetes.io/os: linux, kubernetes.io/arch: amd64}
    status:
      allocatable: {cpu: "8", memory: 30Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: storage-1
      labels: {example.com/pool: storage, kubernetes.io/os: linux, kubernetes.io/arch: amd64}
    spec:
      taints:
        - {key: example.com/storage, value: "true", effect: NoSchedule}
    status:
      allocatable: {cpu: "8", memory: 60Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: gpu-1
      labels: {example.com/pool: gpu, kubernetes.io/os: linux, kubernetes.io/arch: amd64}
    spec:
      taints:
        - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
    status:
      allocatable: {cpu: "32", memory: 240Gi, pods: "110", nvidia.com/gpu: "4"}
