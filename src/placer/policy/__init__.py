"""A profile as admission policy, in CEL. Each part says again what a part of `profile` or `plan` does in Python."""
