#!/usr/bin/env bash
# Install the real programs that the end-to-end tests and the benchmark run, into .tools.
# Needs micromamba, npm and, unless docker-registry is already there, apt-get.
set -euo pipefail
python=$1
tools=$PWD/.tools
mkdir -p "$tools"

need() {
  command -v "$1" >/dev/null || { echo "$1 is needed to install $2; install it first." >&2; exit 1; }
}

conda() {
  local prefix=$tools/$1
  shift
  [ ! -e "$prefix/.done" ] || return 0
  need micromamba "$*"
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@"
  touch "$prefix/.done"
}

conda kube 'kubernetes-server=1.34' 'kubernetes-client=1.34' etcd 'kubernetes-helm=4' kustomize go-yq crane
conda helm3 'kubernetes-helm=3'

if ! command -v docker-registry >/dev/null || ! command -v htpasswd >/dev/null; then
  need apt-get docker-registry
  sudo=$([ "$(id -u)" = 0 ] || echo sudo)
  $sudo apt-get update -qq
  # The package would otherwise start a registry of its own on every interface.
  $sudo env RUNLEVEL=1 SYSTEMD_OFFLINE=1 DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq docker-registry apache2-utils
fi

if [ ! -e "$tools/python/.done" ]; then
  "$python" -m venv "$tools/python"
  "$tools/python/bin/pip" install --quiet pre-commit 'torchx==0.7.0' kubernetes setuptools
  touch "$tools/python/.done"
fi

# With these wheels, the tests that install placer need no network.
if [ ! "$tools/wheels/.done" -nt pyproject.toml ]; then
  "$python" -m pip wheel --quiet --wheel-dir "$tools/wheels" '.[webhook]' hatchling
  rm -f "$tools"/wheels/placer-*.whl
  touch "$tools/wheels/.done"
fi

# Microsoft, which edits the SARIF standard, ships its schema in this package.
if [ ! -e "$tools/sarif/package" ]; then
  need npm "the SARIF schema"
  mkdir -p "$tools/sarif"
  (cd "$tools/sarif" && tar -xzf "$(npm pack --silent @microsoft/jest-sarif@1.0.0-beta.0)")
fi
