"""`placer helm-plugin`."""

import shlex
from typing import Annotated

from typer import Argument

from placer.integrations import helm
from placer.report import streams


def command(folder: Annotated[str, Argument(metavar="DIR", help="Where to write plugin.yaml.")]) -> None:
    """Write the plugin that Helm 4 needs for `--post-renderer placer`.

    \b
    Example:
      placer helm-plugin ~/.local/share/placer-helm
      helm plugin install ~/.local/share/placer-helm
    """
    path = helm.write_plugin(folder)
    install = f"helm plugin install {shlex.quote(folder)}"
    streams.say([f"Wrote {path}. Helm links to the folder, so keep it. Now run:", f"  {install}"])
