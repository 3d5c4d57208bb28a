"""Uploaded images. Anybody who has an id may see its image, as preview bots must."""

import re

from sqlalchemy import select

from database.connection import Database
from database.tables import images
from schemas.image import Image


async def find(database: Database, image_id: str, **which: object) -> Image | None:
    if not re.fullmatch("[0-9a-f]{32}", image_id):
        return None
    query = select(images.c.media_type, images.c.data).filter_by(id=image_id, **which)
    return next((Image(*row) for row in await database.rows(query)), None)
