"""What a server command runs, and what must be done in the stores for it."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field

from hopcount.runtime.backends import Backends

Step = Callable[[Backends], Awaitable[object]]


@dataclass(frozen=True)
class Role:
    """How one child runs. The first word of its name is its module in `roles`."""

    port: str | None = None  # The setting with its address, such as LISTEN.
    needs: Collection[str] = ()  # It starts only once these stores are prepared.
    holds_history: bool = False  # The embedded one, which two processes cannot share.


@dataclass(frozen=True)
class Plan:
    roles: Mapping[str, Role]
    on_ready: Callable[[list[str]], None]  # Given a line for each store that still waits.
    steps: Mapping[str, Step] = field(default_factory=dict)  # By store. Each can be put off.
    reads_places: bool = True
    needs_secret: bool = True
    locks_folder: bool = False
    reloads: bool = True  # Whether a restart may run the command anew.
