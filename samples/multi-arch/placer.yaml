version: 1
extends: [multi-arch]
