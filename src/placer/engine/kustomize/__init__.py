"""The stages for kustomizations: each passes what an overlay builds through the stages that its base went through."""
