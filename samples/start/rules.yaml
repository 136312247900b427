rules:
  - {match: {kind: DaemonSet}, pool: "*"}
  - {match: {accelerator: true}, pool: gpu}
  - pool: general
