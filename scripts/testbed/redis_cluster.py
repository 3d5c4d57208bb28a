"""Redis Cluster: three nodes with a third of the slots each, and no replicas."""

from testbed.ensemble import Ensemble
from testbed.redis import Redis
from testbed.sentinel import Node
from testbed.server import WAIT_SECONDS, Server, wait
from testbed.site import HOST, NUMBERS, Failure

SLOTS = 16_384


class ClusterNode(Node):
    kind = "redis"

    @property
    def bus_port(self) -> int:
        return self.site.ports[f"{self.name}-bus"]

    def first_settings(self) -> list[str]:
        return ["cluster-enabled yes", f"cluster-port {self.bus_port}", f"bind-source-addr {HOST}"]


class RedisNodes(Ensemble):
    """A cluster where the site is sharded, and otherwise one server."""

    kind = Redis.kind

    def stages(self) -> list[list[Server]]:
        return [[*self._nodes()] if self.site.sharded else [Redis(self.site)]]

    def _nodes(self) -> list[ClusterNode]:
        return [ClusterNode(self.site, number) for number in NUMBERS]

    def start(self) -> None:
        super().start()
        if self.site.sharded:
            self._join(self._nodes())

    def _join(self, nodes: list[ClusterNode]) -> None:
        if "cluster_slots_assigned:0\r" in nodes[0].ask("CLUSTER INFO"):
            for place, node in enumerate(nodes):
                first, end = (SLOTS * n // len(nodes) for n in (place, place + 1))
                node.ask(f"CLUSTER SET-CONFIG-EPOCH {node.number}")
                node.ask(f"CLUSTER ADDSLOTSRANGE {first} {end - 1}")
                for other in nodes[:place]:
                    node.ask(f"CLUSTER MEET {HOST} {other.port} {other.bus_port}")
        if not wait(lambda: all("cluster_state:ok" in node.ask("CLUSTER INFO") for node in nodes)):
            logs = f"{self.site.folder}/redis-*.log"
            raise Failure(f"Redis formed no cluster within {WAIT_SECONDS} s. See {logs}")

    def url(self) -> str:
        if self.site.sharded:
            return f"redis://:{self.site.password}@{self.site.address('redis-1')}/0"
        return Redis(self.site).url()

    def tls_url(self) -> str:
        return Redis(self.site).tls_url()
