"""Servers that make one store together, of which none leads."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from testbed.group import start_all
from testbed.server import Server
from testbed.site import Site


class Ensemble(ABC):
    kind: ClassVar[str]

    def __init__(self, site: Site) -> None:
        self.site = site

    @abstractmethod
    def stages(self) -> Sequence[Sequence[Server]]:
        """Its servers, in the order in which they can start."""

    @abstractmethod
    def url(self) -> str: ...

    @property
    def members(self) -> list[Server]:
        return [server for stage in self.stages() for server in stage]

    def start(self) -> None:
        for stage in self.stages():
            start_all(stage)
