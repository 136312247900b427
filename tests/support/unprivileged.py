"""Run placer without root's powers and with a fault injected: unprivileged.py CODE ARGS..."""

import fcntl  # noqa: F401
import os
import resource  # noqa: F401
import signal  # noqa: F401
import sys

import placer
import placer.disk.replace
from placer import cli
from placer.cli import app

NOBODY = 65534

if __name__ == "__main__":
    # The interpreter may lie where only root can read, so everything is imported first.
    app.build()
    placer.apply("{apiVersion: v1, kind: Pod, spec: {}}", "azureml")
    if os.geteuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    exec(sys.argv.pop(1))
    cli.main()
