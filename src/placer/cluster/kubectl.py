"""List a cluster's objects with the user's own kubectl. Every call is a GET."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

from placer.core import process
from placer.core.errors import PlacerError
from placer.kube.paths import as_list, as_map, as_text, get
from placer.kube.resources import Resource

PAGE = 2000
_STATUS = re.compile(r"(?m)^Error from server \((\w+)\): (.*)")


class ApiError(PlacerError):
    """The API server answered, with an error. `status` is its name for it, such as `Forbidden`."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


class Kubectl:
    """kubectl, aimed at one cluster."""

    def __init__(self, *, context: str | None, kubeconfig: str | None, timeout: float) -> None:
        program = shutil.which("kubectl")
        if program is None:
            raise PlacerError("kubectl is not on the PATH; install it, as placer reads the cluster through it")
        flags = {"context": context, "kubeconfig": kubeconfig}
        for name, value in flags.items():
            # kubectl would take an empty one for its default, which may be another cluster.
            if value is not None and not value.strip():
                raise PlacerError(f"--{name} is empty; give a value, or drop the flag")
        self._command = [program, *(f"--{name}={value}" for name, value in flags.items() if value)]
        self._timeout = timeout

    def versions(self) -> dict[str, list[str]]:
        """Return the versions of each API group that the cluster serves, the preferred one first."""
        # A sign-in plugin may prompt during this first call, so stderr stays the user's.
        groups = as_list(self._get("/apis", shows_errors=True).get("groups"))
        return {
            as_text(group.get("name")): [
                as_text(get(each, ("groupVersion",))) for each in as_list(group.get("versions"))
            ]
            for group in map(as_map, groups)
        }

    def resources(self, api_version: str) -> list[Resource]:
        """Return the kinds that one version of a group serves."""
        listed = map(as_map, as_list(self._get(f"/apis/{api_version}").get("resources")))
        group, _, version = api_version.rpartition("/")
        resources = (Resource(group, version, as_text(each.get("kind")), as_text(each.get("name"))) for each in listed)
        return [each for each in resources if "/" not in each.plural]

    def items(self, resource: Resource, field_selector: str = "") -> Iterator[dict[str, Any]]:
        """Yield a kind's objects from all namespaces, fetching a page at a time."""
        path = f"/{'apis' if resource.group else 'api'}/{resource.api_version}/{resource.plural}"
        query = {"limit": str(PAGE), **({"fieldSelector": field_selector} if field_selector else {})}
        tokens: set[str] = set()
        while True:
            page = self._get(f"{path}?{urlencode(query)}")
            for item in as_list(page.get("items")):
                yield {"apiVersion": resource.api_version, "kind": resource.kind, **as_map(item)}
            query["continue"] = as_text(get(page, ("metadata", "continue")))
            if not query["continue"]:
                return
            if query["continue"] in tokens:
                problem = f"the list of {resource.plural} never ends, as its `continue` token repeats"
                raise PlacerError(f"{problem}; check any proxy in front of the API server")
            tokens.add(query["continue"])

    def _get(self, path: str, *, shows_errors: bool = False) -> dict[str, Any]:
        command, shown = [*self._command, "get", "--raw", path], f"`kubectl get --raw {path.partition('?')[0]}`"
        too_slow = f"{shown} gave no answer in {self._timeout:g} seconds; check the connection, or raise --timeout"
        done = process.run(command, seconds=self._timeout, too_slow=too_slow, stdin=None, shows_errors=shows_errors)
        if done.returncode:
            complaint = (done.stderr or b"").decode(errors="replace").strip()
            if status := _STATUS.search(complaint):
                raise ApiError(status[1], status[2])
            last = f": {complaint.splitlines()[-1]}" if complaint else ""
            raise PlacerError(f"{shown} failed{last}; check --context, --kubeconfig and that you are signed in")
        try:
            answer = json.loads(done.stdout)
        except (ValueError, RecursionError):
            answer = None
        if not isinstance(answer, dict) or not as_text(answer.get("kind")).endswith("List"):
            raise PlacerError(f"{shown} did not answer as a Kubernetes API server does; check the kubeconfig's server")
        return answer
