"""From the flags that give a cluster to that cluster. Nothing else lets a command reach one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from placer.cluster import Cluster
from placer.core.errors import PlacerError
from placer.inventory import files
from placer.report.progress import meter

if TYPE_CHECKING:
    from placer.integrations.snapshot import Taken


class LiveFlags(Struct, frozen=True):
    """Whether to ask kubectl, and of which cluster."""

    live: bool
    context: str | None
    kubeconfig: str | None
    timeout: float

    def __bool__(self) -> bool:
        return self.live or self.context is not None or self.kubeconfig is not None

    def take(self) -> Taken:
        """Take a snapshot, with progress."""
        from placer.cluster.kubectl import Kubectl
        from placer.integrations.snapshot import Taken

        kubectl = Kubectl(context=self.context, kubeconfig=self.kubeconfig, timeout=self.timeout)
        with meter("Listing the cluster") as progress:
            return Taken(kubectl, progress)


class ClusterFlags(Struct, frozen=True):
    """Where a command's cluster comes from."""

    paths: Sequence[str] | None
    nodes: str | None
    live: LiveFlags

    @property
    def is_whole(self) -> bool:
        """Whether it is more than some Nodes."""
        return bool(self.live or self.paths)

    @property
    def takes_stdin(self) -> bool:
        """Whether it is piped in."""
        return "-" in (*(self.paths or ()), self.nodes)

    def words(self) -> list[str]:
        """Return the flags, to repeat them in a command."""
        given = [("--context", self.live.context), ("--kubeconfig", self.live.kubeconfig)]
        given += (("--cluster", each) for each in self.paths or ())
        return [word for flag, value in given if value for word in (flag, value)] or ["--live"]

    def is_alone(self, named: Sequence[str]) -> bool:
        """Whether the cluster is all that there is to read. A pipe is input even if it turns out to be empty."""
        return self.is_whole and not named and ("-" in (self.paths or ()) or not files.has_input_stdin())

    def load(self, *, is_alone: bool = False) -> Cluster:
        """Read the cluster. If it `is_alone`, what is said of it names its objects and not lines of its files."""
        if not self.live:
            cluster = Cluster.load(self.paths, self.nodes)
            return replace(cluster, goes_by_name=True) if is_alone and cluster.is_given else cluster
        if self.paths or self.nodes is not None:
            raise PlacerError("--live, --context and --kubeconfig read the cluster, so drop --cluster and --nodes")
        cluster = self.live.take().cluster()
        if gap := cluster.gap("", "Node"):
            raise PlacerError(f"the cluster's Nodes could not be listed: {gap.reason}. Ask for `list` on nodes")
        return cluster
