# Stand-ins for three parts of the platform.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
spec:
  serviceName: postgres
  selector:
    matchLabels: {app: postgres}
  template:
    metadata:
      labels: {app: postgres}
    spec:
      nodeSelector: {}  # set by the site
      containers:
        - name: postgres
          image: registry.example/platform/postgres:16
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: engine-fraud
spec:
  selector:
    matchLabels: {app: engine-fraud}
  template:
    metadata:
      labels: {app: engine-fraud}
    spec:
      containers:
      - name: engine
        image: "registry.example/platform/engine:2025.1"
      tolerations:
      - {key: example.com/maintenance, operator: Exists}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dashboard
spec:
  selector:
    matchLabels: {app: dashboard}
  template:
    metadata:
      labels: {app: dashboard}
    spec:
      containers:
        - name: dashboard
          image: registry.example/platform/dashboard:2025.1
