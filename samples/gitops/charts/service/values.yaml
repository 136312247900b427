image: registry.example/service:1
replicas: 1
nodeSelector: {}
tolerations: []
affinity: {}
