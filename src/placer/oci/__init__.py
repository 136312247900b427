"""Ask registries which platforms an image has, and remember the answers."""
