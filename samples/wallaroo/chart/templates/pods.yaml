{{- $v := .Values }}
{{- $lab := dict "nodeSelector" $v.jupyter.labNodeSelector "tolerations" $v.jupyter.labTolerations }}
{{- $parts := dict "dashboard" $v "postgres" $v.postgres "minio" $v.minio "engine" $v.engine "lab" $lab "nats" $v.nats.podTemplate.merge.spec }}
{{- range $name, $part := $parts }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
spec:
  nodeSelector: {{ toJson $part.nodeSelector }}
  tolerations: {{ toJson $part.tolerations }}
  containers:
    - name: {{ $name }}
      image: registry.example/platform/{{ $name }}:2025.1
{{- end }}
