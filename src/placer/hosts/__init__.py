"""The places that placer runs in. Each unwraps its input and wraps the result, and no more."""
