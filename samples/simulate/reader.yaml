# All that `placer snapshot` needs. Bind it to the account that takes snapshots.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: placer-snapshot
rules:
  - apiGroups: [""]
    resources:
      - events
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - replicationcontrollers
      - resourcequotas
      - services
    verbs: [list]
  - apiGroups: [apps, autoscaling, batch, node.k8s.io, policy, resource.k8s.io, scheduling.k8s.io, storage.k8s.io]
    resources: ["*"]
    verbs: [list]
  - apiGroups: [eks.amazonaws.com, karpenter.azure.com, karpenter.k8s.aws]
    resources: [aksnodeclasses, ec2nodeclasses, nodeclasses]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io, policies.kyverno.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
      - mutatingpolicies
      - mutatingwebhookconfigurations
    verbs: [list]
  # Add-ons. A group that the cluster lacks does no harm here.
  - apiGroups:
      - karpenter.sh
      - kueue.x-k8s.io
      - scheduling.volcano.sh
      - scheduling.x-k8s.io
      - serving.kserve.io
      - trainer.kubeflow.org
    resources: ["*"]
    verbs: [list]
