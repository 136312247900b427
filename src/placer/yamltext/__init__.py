"""Split, read, locate and splice YAML and JSON text. Knows nothing of Kubernetes."""
