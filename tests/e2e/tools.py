"""The real programs that install.sh provides."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

from tests.support.helpers import PLACER, ROOT

TOOLS = ROOT / ".tools"


def tool(name):
    places = {"helm3": "helm3/bin/helm", "helm4": "kube/bin/helm"}
    prefixes = ("kube", "python", "registry/usr", "gitops", "argocd", "kyverno")
    candidates = [TOOLS / places.get(name, f"{prefix}/bin/{name}") for prefix in prefixes]
    path = next((str(each) for each in candidates if each.exists()), None) or shutil.which(name)
    assert path, f"{name} is not installed; run `make tools`"
    return path


def search_path():
    """Return a PATH on which this checkout's placer and the real kubectl come first."""
    return os.pathsep.join([str(Path(PLACER).parent), str(TOOLS / "kube" / "bin"), os.environ["PATH"]])


def run(program, *args, stdin="", check=True, env=None, **options):
    command = [program if os.sep in str(program) else tool(program), *map(str, args)]
    environment = {**os.environ, "PATH": search_path(), **(env or {})}
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, env=environment, timeout=600, check=False, **options
    )
    assert not check or done.returncode == 0, f"{command} failed:\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}"
    return done


def placer(*args, **options):
    return run(PLACER, *args, **options)


def offline_pip():
    """Return the environment in which pip installs only from the wheels at hand."""
    return {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(TOOLS / "wheels"),
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "VIRTUALENV_NO_PERIODIC_UPDATE": "1",
    }


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports
