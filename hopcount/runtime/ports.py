"""Taking the ports. The supervisor keeps them, so that no restart refuses a visitor."""

import socket
from collections.abc import Mapping

from hopcount.settings import Listen, Settings
from schemas.problems import Problem


def _bind(listen: Listen, setting: str, count: int) -> list[int]:
    family = socket.AF_INET6 if ":" in listen.host else socket.AF_INET
    try:
        # Without SO_REUSEPORT first, which would quietly share the port with another server.
        socket.create_server(listen, family=family).close()
        return [
            socket.create_server(listen, family=family, backlog=4096, reuse_port=count > 1).detach()
            for _ in range(count)
        ]
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise Problem(f"Cannot listen on {listen}: {cause}. Change HOPCOUNT_{setting}.") from None


def bind(settings: Settings, ports: Mapping[str, str]) -> dict[str, int]:
    """A socket of its own for each name, at the address in the setting that `ports` gives it."""
    listeners: dict[str, int] = {}
    for setting in dict.fromkeys(ports.values()):
        names = [name for name in ports if ports[name] == setting]
        sockets = _bind(getattr(settings, setting.lower()), setting, len(names))
        listeners.update(zip(names, sockets, strict=True))
    return listeners
