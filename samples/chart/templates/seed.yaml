{{- if .Values.seed }}
apiVersion: batch/v1
kind: Job
metadata:
  name: seed
  labels:
    example.com/tier: data
  annotations:
    helm.sh/hook: post-install
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: seed
          image: registry.example/shop/seed:{{ .Values.tag }}
{{- end }}
