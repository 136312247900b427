"""What turns into workloads only once it is built: kustomizations, and releases of charts."""
