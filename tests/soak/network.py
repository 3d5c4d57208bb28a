"""Partitions between processes that share one loopback, in a network namespace of our own.

Each server runs in its own group, which marks the connections that it opens. Packets across a
partition are dropped in both directions, and nobody is told.
"""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

_INSIDE = "HOPCOUNT_TEST_NAMESPACE"
_TABLE = """
table inet soak {
    chain sent { type filter hook output priority 0; }
    chain arriving { type filter hook input priority 0; }
}
"""


class Host(NamedTuple):
    group: int
    ports: list[int]


def enter_namespace():
    """Runs this program anew with only a loopback, so that no rule touches the machine's own."""
    ours = str(Path("/proc/self/ns/net").readlink())
    if os.environ.get(_INSIDE, ours) == ours:
        os.execvpe("unshare", ["unshare", "--net", *sys.orig_argv], os.environ | {_INSIDE: ours})
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


class Network:
    """It cannot cut connections that are older than itself."""

    def __init__(self):
        self._cuts, self._lock = [], threading.Lock()
        self._apply(_TABLE)
        # A server's group is its port. nftables can copy a group to a mark only through a map.
        marks = ", ".join(f"{group} : {group}" for group in range(1, 32_000))
        self._apply(f"add rule inet soak sent ct state new ct mark set meta skgid map {{{marks}}}")

    def _apply(self, rules):
        subprocess.run(["nft", "-f", "-"], input=rules, text=True, check=True)

    def _change(self, how, rules):
        with self._lock:
            how(rules)
            self._apply("\n".join(["flush chain inet soak arriving", *self._cuts]))

    @contextmanager
    def partition(self, one_side, other_side):
        rules = "\n".join(
            f"add rule inet soak arriving meta l4proto tcp ct mark {caller.group} "
            f"ct original proto-dst {port} drop"
            for callers, called in ((one_side, other_side), (other_side, one_side))
            for caller in callers
            for host in called
            for port in host.ports
        )
        self._change(self._cuts.append, rules)
        try:
            yield
        finally:
            self._change(self._cuts.remove, rules)
