"""Find a registry's credentials where Docker and Podman keep them."""

from __future__ import annotations

import base64
import json
import os
import re
import threading
import time
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core import process
from placer.core.errors import PlacerError
from placer.core.words import cause
from placer.kube.paths import as_map, as_text
from placer.oci.references import DOCKER_HUB, LookupFailed, Reference, registry_name

_HUB_KEY = "https://index.docker.io/v1/"
_TOKEN_USER = "<token>"
_HELPER_SECONDS = 30


class Credential(Struct, frozen=True, kw_only=True):
    """A user name and password, or a token. It has no repr, so that no trace shows it."""

    username: str = ""
    password: str = ""
    identity_token: str = ""
    registry_token: str = ""

    __repr__ = object.__repr__

    @property
    def basic(self) -> str:
        """The value of a Basic `Authorization` header."""
        pair = f"{self.username}:{self.password}".encode(errors="replace")
        return f"Basic {base64.b64encode(pair).decode()}"


def _files() -> Iterator[str]:
    """Yield the files to try: those that the environment names, then the usual places."""
    env, home = os.environ, os.path.expanduser("~")
    if path := env.get("REGISTRY_AUTH_FILE"):
        yield path
    yield os.path.join(env.get("DOCKER_CONFIG") or os.path.join(home, ".docker"), "config.json")
    for folder in (env.get("XDG_RUNTIME_DIR"), env.get("XDG_CONFIG_HOME") or os.path.join(home, ".config")):
        if folder:
            yield os.path.join(folder, "containers", "auth.json")


def _configs() -> Iterator[tuple[str, dict[str, Any]]]:
    if text := os.environ.get("DOCKER_AUTH_CONFIG"):
        yield "DOCKER_AUTH_CONFIG", _parse("DOCKER_AUTH_CONFIG", os.fsencode(text))
    for path in _files():
        try:
            with open(path, "rb") as stream:
                content = stream.read()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            raise LookupFailed(f"{path} cannot be read: {cause(error)}", "mend its permissions") from None
        yield path, _parse(path, content)


def _parse(name: str, content: bytes) -> dict[str, Any]:
    try:
        return as_map(json.loads(content)) if content.strip() else {}
    except (ValueError, RecursionError):
        raise LookupFailed(f"{name} is not valid JSON", "mend it, or log in again") from None


class Keychain:
    """Looks credentials up, and runs each helper once for a registry."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._from_helpers: dict[tuple[str, str], Credential | None] = {}

    def find(self, reference: Reference, *, seconds: float = _HELPER_SECONDS) -> Credential | None:
        """Return the credential for an image, or None to go without. A helper may take `seconds`."""
        until = time.monotonic() + min(seconds, _HELPER_SECONDS)
        reference = replace(reference, registry=reference.registry.lower())
        for name, config in _configs():
            helpers = {registry_name(key): each for key, each in as_map(config.get("credHelpers")).items()}
            helper = as_text(helpers.get(reference.registry) or config.get("credsStore"))
            found = self._helper(helper, reference.registry, until) if helper else None
            if found := found or _stored(name, as_map(config.get("auths")), reference):
                return found
        return None

    def _helper(self, helper: str, registry: str, until: float) -> Credential | None:
        program, key = f"docker-credential-{helper}", (helper, registry)
        if key not in self._from_helpers:
            if not self._lock.acquire(timeout=max(0.0, until - time.monotonic())):
                raise _too_slow(program)
            try:
                if key not in self._from_helpers:
                    self._from_helpers[key] = _ask(program, registry, until - time.monotonic())
            finally:
                self._lock.release()
        return self._from_helpers[key]


def _too_slow(program: str) -> LookupFailed:
    return LookupFailed(f"the credential helper {program} did not answer in time", f"run `{program} get` to see why")


def _ask(program: str, registry: str, seconds: float) -> Credential | None:
    server = _HUB_KEY if registry == DOCKER_HUB else registry
    try:
        done = process.run([program, "get"], stdin=server.encode(errors="replace"), seconds=seconds)
    except process.TimedOut:
        raise _too_slow(program) from None
    except PlacerError:
        raise LookupFailed(f"the credential helper {program} did not run", "install it, or unset it") from None
    if done.returncode:
        if b"not found" in (done.stdout + done.stderr).lower():
            return None
        raise LookupFailed(f"the credential helper {program} failed", f"run `{program} get` to see why")
    answer = _parse(f"the answer of {program}", done.stdout)
    username, secret = as_text(answer.get("Username")), as_text(answer.get("Secret"))
    if not secret:
        return None
    return (
        Credential(identity_token=secret) if username == _TOKEN_USER else Credential(username=username, password=secret)
    )


def _stored(name: str, auths: dict[str, Any], reference: Reference) -> Credential | None:
    """Return the entry with the longest key that is a prefix of the image, as Podman does."""
    wanted, entries = f"{reference.registry}/{reference.repository}/", {}
    for key, entry in auths.items():
        # The path of a URL, as in Docker Hub's key, names the API and not a repository.
        path = "" if re.match(r"https?://", key) else key.partition("/")[2].strip("/")
        prefix = f"{registry_name(key)}/{path}".rstrip("/") + "/"
        if wanted.startswith(prefix) and entry:
            entries[prefix] = as_map(entry)
    if not entries:
        return None
    entry = entries[max(entries, key=len)]
    username, password = as_text(entry.get("username")), as_text(entry.get("password"))
    if encoded := as_text(entry.get("auth")):
        try:
            username, _, password = base64.b64decode(encoded + "==").decode().rstrip("\r\n").partition(":")
        except ValueError:
            raise LookupFailed(f"an `auth` in {name} is not base64", "log in again") from None
    credential = Credential(
        username=username,
        password=password,
        identity_token=as_text(entry.get("identitytoken")),
        registry_token=as_text(entry.get("registrytoken")),
    )
    return None if credential == Credential() else credential
