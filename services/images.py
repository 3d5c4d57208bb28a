"""What a caller can do with images."""

import asyncio
import hmac
from io import BytesIO

from sqlalchemy import delete, func, insert, select

from database.tables import images as table
from links import images
from schemas.caller import Caller
from schemas.image import IMAGE_PATH, Image, ImageView
from schemas.problems import Conflict, Invalid, NotFound
from services.stores import Stores

MOST = 10_000
_MOST_PIXELS = 50_000_000
_LONGEST_SIDE = 1200


def _redrawn(upload: bytes) -> Image:
    """Only its pixels are kept, and so nothing of where a photo was taken."""
    from PIL import Image as Picture
    from PIL import ImageOps

    try:
        with Picture.open(BytesIO(upload), formats=["PNG", "JPEG", "WEBP", "GIF"]) as opened:
            if opened.width * opened.height > _MOST_PIXELS:
                raise Picture.DecompressionBombError
            opened.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            is_clear = opened.has_transparency_data
            picture = ImageOps.exif_transpose(opened)
            if picture.mode == "I;16":  # `convert` would clip it to white.
                picture = picture.point(lambda value: value / 256)
            picture = picture.convert("RGBA" if is_clear else "RGB")
    except Picture.DecompressionBombError:
        raise Invalid("The image has more than 50 million pixels.") from None
    except (OSError, ValueError, SyntaxError):
        raise Invalid("The file is not a whole PNG, JPEG, WebP or GIF image.") from None
    picture.info.clear()
    picture.save(file := BytesIO(), kind := "png" if is_clear else "jpeg", quality=90)
    return Image(f"image/{kind}", file.getvalue())


class ImageService:
    def __init__(self, stores: Stores) -> None:
        self._stores, self._database = stores, stores.database
        self._one_at_a_time = asyncio.Lock()  # A large photo takes 150 MB while it is read.

    async def add(self, caller: Caller, upload: bytes) -> ImageView:
        """The same image again gets the same address."""
        caller.require("write")
        async with self._one_at_a_time:
            image = await asyncio.to_thread(_redrawn, upload)
        signed = f"{caller.workspace} ".encode() + image.data
        image_id = hmac.digest(self._stores.secret, signed, "sha256").hex()[:32]
        async with self._database.write() as write:
            await write.execute(delete(table).filter_by(id=image_id))
            count = select(func.count()).select_from(table).filter_by(workspace=caller.workspace)
            if (await write.execute(count)).scalar_one() >= MOST:
                raise Conflict(f"A workspace keeps at most {MOST:,} images.")
            row = (image_id, caller.workspace, image.media_type, image.data)
            await write.execute(insert(table).values(row))
        return ImageView(image_id, f"{self._stores.domains.base_url}/{IMAGE_PATH}{image_id}")

    async def get(self, caller: Caller, image_id: str) -> Image:
        caller.require("read")
        if image := await images.find(self._database, image_id, workspace=caller.workspace):
            return image
        raise NotFound("There is no such image.")

    async def delete(self, caller: Caller, image_id: str) -> None:
        caller.require("edit")  # It may be on anybody's link.
        await self.get(caller, image_id)
        async with self._database.write() as write:
            await write.execute(delete(table).filter_by(id=image_id))
