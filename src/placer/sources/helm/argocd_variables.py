"""The build variables that Argo CD fills in, in a chart's parameters and in the names of its values files."""

from __future__ import annotations

import re
from collections.abc import Iterator

from placer.core.findings import Finding
from placer.sources.helm.release import UNSEEN

_VARIABLE = re.compile(r"\$(?:\{([^}]*)\}|([-*#$@!?0-9]|[A-Za-z_][A-Za-z0-9_]*)|\{)")
"""What Go's `os.Expand` replaces."""
_NAME = "ARGOCD_APP_NAME"
_USUAL_HOMES = ("", "argocd", "argo-cd", "openshift-gitops")
"""Outside the namespace that Argo CD runs in, an Application's name is filled in as NAMESPACE_NAME."""
_REVISIONS = {"ARGOCD_APP_REVISION": 64, "ARGOCD_APP_REVISION_SHORT": 7, "ARGOCD_APP_REVISION_SHORT_8": 8}


class BuildVariables:
    """Those of one source. It remembers which of them it had to guess."""

    def __init__(
        self, *, name: str, namespace: str, destination: str, project: str, url: str, path: str, revision: str
    ) -> None:
        self._guesses = dict.fromkeys((*_REVISIONS, "KUBE_VERSION", "KUBE_API_VERSIONS"), UNSEEN) | {_NAME: name}
        self._known = {
            "$": "$",
            "ARGOCD_APP_NAMESPACE": destination,
            "ARGOCD_APP_PROJECT_NAME": project or "default",
            "ARGOCD_APP_SOURCE_REPO_URL": url,
            "ARGOCD_APP_SOURCE_PATH": path,
            "ARGOCD_APP_SOURCE_TARGET_REVISION": revision,
        }
        if namespace in _USUAL_HOMES:
            self._known[_NAME] = name
        if re.fullmatch("[0-9a-f]{40}", revision):
            self._known.update((variable, revision[:length]) for variable, length in _REVISIONS.items())
        self._guessed: dict[str, None] = {}

    def expanded(self, text: str) -> str:
        """Return text with its variables filled in. Any that Argo CD does not have becomes nothing."""
        return _VARIABLE.sub(self._value, text)

    def _value(self, found: re.Match[str]) -> str:
        name = found[1] or found[2]
        if name in self._known or name not in self._guesses:
            return self._known.get(name, "")
        self._guessed[name] = None
        return self._guesses[name]

    def doubts(self) -> Iterator[Finding]:
        """Yield a guess for each variable that has been filled in and cannot be known."""
        for name in self._guessed:
            why = "depends on the namespace that Argo CD runs in" if name == _NAME else "is known only when it syncs"
            yield Finding.shortfall(f"Argo CD fills in ${name}, which {why}", fix="write the value out")
