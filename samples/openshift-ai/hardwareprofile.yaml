apiVersion: infrastructure.opendatahub.io/v1
kind: HardwareProfile
metadata:
  name: a100
spec:
  identifiers:
    - {identifier: cpu, displayName: CPU, resourceType: CPU, minCount: 1, defaultCount: 2, maxCount: 4}
    - {identifier: memory, displayName: Memory, resourceType: Memory, minCount: 2Gi, defaultCount: 8Gi, maxCount: 16Gi}
    - {identifier: nvidia.com/gpu, displayName: GPU, resourceType: Accelerator, minCount: 1, defaultCount: 1, maxCount: 4}
  scheduling:
    type: Node
    node:
      nodeSelector:
        example.com/accelerator: a100
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
