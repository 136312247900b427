# Keep each pod to the architectures that its images have, preferring arm, then arm64, then amd64.
#
# For another order in one namespace, extend it. Your rules are tried first:
#
#   extends: [multi-arch]
#   rules:
#     - match: {namespace: analytics}
#       architectures: [amd64, arm64]
version: 1
rules:
  - architectures: [arm, arm64, amd64]
