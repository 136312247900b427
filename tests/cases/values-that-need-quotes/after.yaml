apiVersion: v1
kind: Pod
metadata:
  name: app
spec:
  containers:
  - name: app
    image: app:1
  nodeSelector:
    a: "true"
    b: "12.10"
    c: "017"
    "y": "no"
    e: ""
    f: "1e3"
