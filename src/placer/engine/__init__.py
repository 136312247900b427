"""Select workloads in text, plan them, splice the changes in and verify the result."""
