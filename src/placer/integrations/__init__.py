"""The programs that placer runs inside. Each module unwraps its input and wraps the result."""
