"""Servers that stand in for each other, of which one leads."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from testbed.server import WAIT_SECONDS, Server, wait
from testbed.site import NUMBERS, Failure, Site

T = TypeVar("T")
Member = TypeVar("Member", bound=Server)


class Group(ABC, Generic[Member]):
    member: type[Member]

    def __init__(self, site: Site) -> None:
        self.site, self.name = site, self.member.kind
        self.members = [self.member(site, number) for number in NUMBERS]
        self.electors: Sequence[Server] = ()  # Other servers, which choose the leader.

    @abstractmethod
    def leader(self) -> Member | None: ...

    @abstractmethod
    def settings(self) -> dict[str, str]: ...

    def whole(self) -> bool:
        """Whether it could lose its leader now."""
        return self.leader() is not None

    def start_members(self) -> None:
        start_all(self.members)

    def start(self) -> None:
        """Starts whichever members are down."""
        self.start_members()
        self._wait(self.whole, "did not become whole")

    def await_leader(self) -> Member:
        return self._wait(self.leader, "elected no leader")

    def _wait(self, find: Callable[[], T | None], otherwise: str) -> T:
        if not (found := wait(find)):
            logs = f"{self.site.folder}/{self.name}-*.log"
            raise Failure(f"{self.name} {otherwise} within {WAIT_SECONDS} s. See {logs}")
        return found


def start_all(servers: Sequence[Server | Group]) -> None:
    with ThreadPoolExecutor(len(servers)) as pool:
        list(pool.map(lambda server: server.start(), servers))
