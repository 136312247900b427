apiVersion: apps/v1
kind: Deployment
metadata:
  name: reports
spec:
  selector:
    matchLabels: {app: reports}
  template:
    metadata:
      labels: {app: reports}
    spec:
      containers:
        - {name: reports, image: "registry.example/shop/reports:1.0"}
      nodeSelector:
        topology.kubernetes.io/zone: us-east-1a  # beside its database
        eks.amazonaws.com/nodegroup: batch
      tolerations:
        - {key: dedicated, operator: Equal, value: batch, effect: NoSchedule}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: logs
spec:
  selector:
    matchLabels: {app: logs}
  template:
    metadata:
      labels: {app: logs}
    spec:
      containers:
        - {name: logs, image: "registry.example/shop/logs:1.0"}
      tolerations:
        - {key: dedicated, operator: Equal, value: batch, effect: NoSchedule}
