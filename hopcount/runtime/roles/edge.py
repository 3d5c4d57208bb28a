"""A redirect worker whose only store is the origin."""

from hopcount.runtime.backends import Backends
from hopcount.runtime.roles import Child
from hopcount.runtime.roles.redirect import Upstream, work


async def run(child: Child) -> None:
    async with Backends(child.settings) as backends:
        origin = backends.origin
        upstream = Upstream(
            origin, origin, origin.file_report, origin.find_image, origin.warn_of_proxy
        )
        await work(child, backends, upstream, on_disk=True)
