"""Choose the command, and turn whatever ends it into a message and an exit code."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from placer import __version__
from placer.cli import INTERRUPTED
from placer.core.errors import PlacerError
from placer.core.findings import Exit
from placer.core.locations import Location
from placer.core.words import cause, nearest, printable
from placer.disk.signals import Interrupted
from placer.integrations import helm
from placer.inventory import files
from placer.report import streams

TASKS = {
    "Describe your pools": ("init", "import", "profiles"),
    "Place workloads": ("apply", "values", "move", "remove"),
    "Check before a deploy": ("check", "explain", "simulate", "snapshot"),
    "Find out why a pod is Pending": ("diagnose",),
    "Get charts and image facts": ("charts", "images"),
    "Run inside other programs": ("helm-plugin", "policy", "serve"),
}
COMMANDS = tuple(name for names in TASKS.values() for name in names)
_HELP = ("--help", "-h")
_OWN_OPTIONS = (*_HELP, "--version", "--install-completion", "--show-completion")


class GroupedByTask(TyperGroup):
    """Lists the commands under a heading for each task."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for task, names in TASKS.items():
            with formatter.section(task):
                listed = (name for name in names if name in self.commands)
                formatter.write_dl([(name.ljust(width), self.commands[name].short_help or "") for name in listed])


def _show_version(wanted: bool) -> None:
    if wanted:
        streams.emit(f"placer {__version__}\n")
        raise typer.Exit


def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Put Kubernetes workloads on the right nodes, and change no other byte.

    With no command and piped input, placer runs `apply`.

    \b
    Example:
      helm template ./chart | placer --taint dedicated=ml:NoSchedule --label pool=ml
    """


def build(names: Sequence[str] = COMMANDS) -> typer.Typer:
    """Return the application with some of its commands."""
    app = typer.Typer(
        name="placer",
        cls=GroupedByTask,
        no_args_is_help=True,
        add_completion=len(names) > 1,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": list(_HELP)},
    )
    app.callback()(_root)
    for name in names:
        module = import_module("placer.cli." + {"import": "import_"}.get(name, name.replace("-", "_")))
        app.command(name, short_help=module.command.__doc__.partition("\n")[0])(module.command)
    return app


def _with_command(args: list[str]) -> list[str]:
    """Put `apply` in front of arguments that name no command, if input is piped in."""
    first = args[0] if args else "-"
    if first in COMMANDS or first in _OWN_OPTIONS or "_PLACER_COMPLETE" in os.environ:
        return args
    is_typo = not first.startswith("-") and not os.path.exists(first) and first.isalpha() and nearest(first, COMMANDS)
    return ["apply", *args] if files.has_piped_stdin() and not is_typo else args


def _run(args: list[str]) -> int:
    args = _with_command(args)
    name = args[0] if args and args[0] in COMMANDS else ""
    if name != "apply" or set(args) & set(_HELP):
        helm.refuse_as_post_renderer(f"`{' '.join(args)}`")
    command = typer.main.get_command(build([name] if name else COMMANDS))
    code = command.main(args, prog_name=_program(), standalone_mode=False)
    return code if isinstance(code, int) else 0


def _program() -> str:
    return "kubectl placer" if os.path.basename(sys.argv[0]).startswith("kubectl-placer") else "placer"


def run(args: list[str]) -> int:
    """Run a command line and return its exit code."""
    try:
        return _run(args)
    except streams.ClosedPipe:
        return Exit.CLOSED_PIPE
    except Interrupted as interruption:
        streams.say([interruption])
        return INTERRUPTED
    except PlacerError as error:
        return _fail(str(error), error.exit_code)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        hint = f"\nSee `{context.command_path} --help`." if context and args else ""
        return _fail("\n".join(map(printable, error.format_message().split("\n"))) + hint, Exit.FAILED)
    except OSError as error:
        return _fail(_system_failure(error), Exit.FAILED)
    except MemoryError:
        return _fail("placer ran out of memory; split the input", Exit.FAILED)
    except Exception as error:
        if os.environ.get("PLACER_DEBUG"):
            raise
        # Its text might quote a Secret, and exit 1 would read as a finding.
        message = f"placer hit a bug ({type(error).__name__}); run it with PLACER_DEBUG=1 and report the trace"
        return _fail(message, Exit.FAILED)


def _system_failure(error: OSError) -> str:
    """Describe a refusal by the system that no more particular message covers."""
    try:
        os.getcwd()
    except OSError:
        return "the working folder no longer exists; change to one that does"
    if error.filename is None:
        return f"placer could not read or write: {cause(error)}"
    return Location(os.fsdecode(error.filename)).describe(cause(error))


def _fail(message: str, code: int) -> int:
    streams.say([message])
    helm.show_failure(message)
    return code
