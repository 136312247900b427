apiVersion: v1
kind: Pod
metadata:
  name: app
spec: { containers: [{image: app:1, args: [--url=http://x:80/y]}], nodeSelector: {pool: ml}, tolerations: [{key: dedicated, operator: Equal, value: ml, effect: NoSchedule}] }	
