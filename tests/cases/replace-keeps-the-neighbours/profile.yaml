pools: {ml: {labels: {pool: ml}}, web: {labels: {pool: web, tier: front}, taints: [web]}}
rules: [{pool: ml, onConflict: replace}]
