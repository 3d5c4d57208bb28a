"""Downloading a backup."""

import asyncio

from aiohttp import web
from msgspec import Struct

from api.endpoints import Call, Routes
from services.backup.archive import CHUNK

routes = Routes()

_GZIP = "application/gzip"


class BackupOptions(Struct, frozen=True, forbid_unknown_fields=True):
    salt: bool = False


@routes.add("GET /backup", "admin", produces={_GZIP: bytes})
async def download_backup(call: Call, query: BackupOptions) -> web.StreamResponse:
    """Download everything, for `hopcount restore`.

    The answer begins once the archive is made. `salt` adds today's visitor salt.
    """
    async with call.services.backups.archive(call.caller, salt=query.salt) as file:
        response = web.StreamResponse(
            headers={"Content-Disposition": 'attachment; filename="hopcount-backup.tar.gz"'}
        )
        response.content_type, response.content_length = _GZIP, file.tell()
        await response.prepare(call.request)
        file.seek(0)
        while chunk := await asyncio.to_thread(file.read, CHUNK):
            await response.write(chunk)
    return response
