#!/usr/bin/env bash
# Install the real programs that the end-to-end tests and the benchmark run, into .tools.
# Needs micromamba, apt-get and npm.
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
conda gitops flux helmfile
conda kyverno kyverno-cli
conda argocd argocd-cli redis-server
conda lint actionlint shellcheck

# The package is unpacked, not installed, as that would start a registry on every interface.
if [ ! -e "$tools/registry/usr/bin/docker-registry" ]; then
  need apt-get docker-registry
  mkdir -p "$tools/registry"
  (
    cd "$tools/registry"
    apt-get download -qq docker-registry || { apt-get update -qq && apt-get download -qq docker-registry; }
    dpkg-deb --extract docker-registry_*.deb .
  )
fi

if [ ! -e "$tools/python/.done" ]; then
  "$python" -m venv "$tools/python"
  "$tools/python/bin/pip" install --quiet pre-commit 'torchx==0.7.0' kubernetes setuptools bcrypt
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
