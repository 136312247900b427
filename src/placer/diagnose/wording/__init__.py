"""How each program words each cause, across its releases."""
