"""The admission webhook. Only `server` needs the `webhook` extra."""
