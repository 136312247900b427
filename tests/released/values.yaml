server:
  pod:
    nodeSelector:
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
