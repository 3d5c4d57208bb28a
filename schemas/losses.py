"""Hits that were answered, but that a spool could not keep."""

from typing import Annotated

from msgspec import Meta, Struct

from schemas.click import LinkId, Millis

ANY_LINK = 0  # Takes the losses of further links once a worker has no room to tell them apart.


class Run(Struct):
    """One link's losses, from the first until it has lost none for a while."""

    id: Annotated[int, Meta(ge=0, lt=2**62)]
    link_id: LinkId
    first: Millis
    last: Millis
    hits: Annotated[int, Meta(ge=0, lt=2**40)]
