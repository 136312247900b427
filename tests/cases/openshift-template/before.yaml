apiVersion: template.openshift.io/v1
kind: Template
objects:
- apiVersion: v1
  kind: Pod
  metadata: {name: '${NAME}'}
  spec:
    nodeSelector:
      zone: ${ZONE}
