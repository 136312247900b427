"""The commands, grouped by task, and the help that lists them so."""

from __future__ import annotations

from typing import Any

from typer.core import TyperGroup

TASKS = {
    "Describe your pools": ("import", "profiles"),
    "Place workloads": ("apply", "values", "move", "remove"),
    "Check before a deploy": ("check", "explain", "simulate", "snapshot"),
    "Find out why a pod is Pending": ("diagnose",),
    "Get charts and image facts": ("charts", "images"),
    "Run inside other programs": ("helm-plugin", "serve"),
}
COMMANDS = tuple(name for names in TASKS.values() for name in names)


class GroupedByTask(TyperGroup):
    """Lists the commands under a heading for each task."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for task, names in TASKS.items():
            with formatter.section(task):
                listed = (name for name in names if name in self.commands)
                formatter.write_dl([(name.ljust(width), self.commands[name].short_help or "") for name in listed])
