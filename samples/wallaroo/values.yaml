# Site settings for the platform chart.
domain: ml.example.com   # public name

minio:
  # Raised after the first model import.
  size: 200Gi

postgres:
  tolerations: []  # none yet
