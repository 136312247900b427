note: "a
kind: ConfigMap
b"
apiVersion: v1
"kind": Pod
spec:
  containers:
  - name: app
    image: app:1
