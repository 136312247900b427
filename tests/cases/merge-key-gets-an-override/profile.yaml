pools: {ml: {labels: {pool: ml}, taints: ["dedicated=ml:NoSchedule"]}}
rules: [{match: {name: b}, pool: ml}]
