resources: [../base]
transformers:
  - placer-patches.yaml
