"""Helm: its plugin, and the ways in which a post-renderer can do harm unseen."""

from __future__ import annotations

import os
import shutil
import sys

from placer import __version__, disk
from placer.core.errors import PlacerError
from placer.core.locations import Location
from placer.core.words import cause
from placer.report import streams
from placer.yamltext.render import dump

PLUGIN = "placer"


def is_helm_4() -> bool:
    """Whether Helm 4 is running placer as its plugin."""
    return os.environ.get("HELM_PLUGIN_NAME") == PLUGIN


def is_post_renderer() -> bool:
    """Whether Helm will take stdout for the release. Helm 3 gives no sign but its process name."""
    return is_helm_4() or os.path.basename(_parent_name()) in ("helm", "helm3", "helm.exe")


def _parent_name() -> str:
    try:
        with open(f"/proc/{os.getppid()}/comm", encoding="utf-8", errors="replace") as stream:
            return stream.read().strip()
    except OSError:
        if sys.platform != "darwin":
            return ""
    from placer.core import process

    return process.run(["/bin/ps", "-o", "comm=", "-p", str(os.getppid())], seconds=10).stdout.decode().strip()


def refuse_as_post_renderer(what: str) -> None:
    """Stop before printing anything but Helm's own manifests: it deletes what is missing."""
    if is_post_renderer():
        raise PlacerError(
            f"{what} cannot be used in a Helm post-renderer, as Helm would take the output for the "
            "release; pass only options such as --post-renderer-args=--profile=FILE"
        )


def show_failure(text: str) -> None:
    """Helm 4 throws stderr away, so write to the terminal as well."""
    if is_helm_4():
        streams.append("CONOUT$" if sys.platform == "win32" else "/dev/tty", text + "\n")


def _command() -> dict[str, object]:
    """Run placer by name if that finds this very program, and otherwise by its full path."""
    running, on_path = os.path.abspath(sys.argv[0]), shutil.which("placer")
    if on_path and os.path.realpath(on_path) == os.path.realpath(running):
        return {"command": "placer"}
    if os.path.basename(running) == "placer":
        return {"command": running}
    return {"command": sys.executable, "args": ["-m", "placer"]}


def write_plugin(folder: str) -> str:
    """Write the Helm 4 plugin into a folder, and return the path of its file."""
    manifest = {
        "apiVersion": "v1",
        "type": "postrenderer/v1",
        "name": PLUGIN,
        "version": __version__,
        "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [_command()]},
    }
    path = os.path.join(folder, "plugin.yaml")
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise PlacerError(f"cannot be created: {cause(error)}", Location(folder)) from None
    old = disk.read_file(path).raw if os.path.exists(path) else None
    if old and f"name: {PLUGIN}".encode() not in old.splitlines():
        raise PlacerError("belongs to another plugin; choose an empty folder", Location(path))
    disk.replace_files([disk.Replacement(path, old, dump(manifest).encode())])
    return path
