apiVersion: apps/v1
kind: Deployment
metadata:
  name: churn-model
spec:
  selector:
    matchLabels: {app: churn-model}
  template:
    metadata:
      labels: {app: churn-model}
    spec:
      nodeSelector:
        kubernetes.azure.com/agentpool: ml
      containers:
        - name: inference-server
          image: registry.example/models/churn:3
