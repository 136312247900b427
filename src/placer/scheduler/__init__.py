"""Where a pod can run, by kube-scheduler's rules."""
