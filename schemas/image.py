"""An uploaded image, for a card or a QR code."""

from msgspec import Struct

IMAGE_PATH = ".well-known/images/"  # On a short domain. No alias can take this place.
MAX_UPLOAD = 8 * 1024 * 1024


class Image(Struct, frozen=True):
    media_type: str
    data: bytes


class ImageView(Struct, frozen=True):
    id: str
    url: str
