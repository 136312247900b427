pools:
  web: {labels: {pool: web}, taints: ["dedicated=web:NoSchedule"]}
  ml: {labels: {pool: ml}, taints: ["dedicated=ml:NoSchedule"]}
  plain: {labels: {pool: plain}}
rules: [{pool: ml, onConflict: replace}]
