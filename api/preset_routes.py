"""Saved UTM values."""

from msgspec import Struct

from api.endpoints import Call, Routes
from schemas.saved import NewPreset, Preset

routes = Routes()


class Presets(Struct, frozen=True):
    items: list[Preset]


@routes.add("GET /presets", "read")
async def list_presets(call: Call) -> Presets:
    """The workspace's sets of UTM values, by name."""
    return Presets(await call.services.presets.all(call.caller))


@routes.add("POST /presets", "write")
async def save_preset(call: Call, body: NewPreset) -> Preset:
    """Save UTM values under a name, in place of what had that name."""
    return await call.services.presets.save(call.caller, body)


@routes.add("DELETE /presets/{name}", "write")
async def delete_preset(call: Call, name: str) -> None:
    """Delete a set of UTM values."""
    await call.services.presets.delete(call.caller, name)
