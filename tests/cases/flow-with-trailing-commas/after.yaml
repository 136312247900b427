apiVersion: v1
kind: Pod
metadata:
  name: app
spec:
  nodeSelector: {
    disk: nvme,  # fast
    pool: ml,
  }
  tolerations: [
    {key: a},  # first
    {key: dedicated, operator: Equal, value: ml, effect: NoSchedule}
  ]
