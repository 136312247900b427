"""Follow kustomizations from a base to each overlay, and keep their patches in step with it."""
