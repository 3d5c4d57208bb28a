"""QR codes, whose scans are told apart from clicks."""

import asyncio
from base64 import b64encode
from collections.abc import AsyncIterator
from io import BytesIO
from ipaddress import ip_address
from typing import Annotated, Literal
from urllib.parse import urlsplit
from zipfile import ZIP_DEFLATED, ZipFile

import segno
from msgspec import Meta, Struct

from schemas.caller import Caller
from schemas.decoding import whole
from schemas.image import Image
from schemas.link import Link, Selection
from schemas.problems import Invalid
from services.images import ImageService
from services.links import LinkService

Format = Literal["svg", "png", "pdf"]
MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png", "pdf": "application/pdf"}
MOST_IN_ZIP = 10_000

_Colour = Annotated[str, Meta(pattern=whole("#?[0-9a-fA-F]{6}"), examples=["1a237e"])]
_LEAST_CONTRAST = 3
_BORDER = 4
_LOGO_SHARE = 0.24  # Of a side. That hides 6% of the code, of which 30% can be restored.


class Style(Struct, frozen=True, forbid_unknown_fields=True):
    format: Format = "svg"
    scale: Annotated[int, Meta(ge=1, le=50)] = 10
    color: _Colour = "000000"
    background: _Colour = "ffffff"  # Never clear, so that it scans on a dark page too.
    logo: str = ""  # The id of an image.


def _luminance(colour: str) -> float:
    red, green, blue = ((part / 255) ** 2.2 for part in bytes.fromhex(colour[-6:]))
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)


class _Pen:
    def __init__(self, style: Style, logo: Image | None) -> None:
        if (_luminance(style.background) + 0.05) / (
            _luminance(style.color) + 0.05
        ) < _LEAST_CONTRAST:
            raise Invalid("To scan, a code must be much darker than its background.", field="color")
        self._style, self._logo = style, logo
        self._light = "#" + style.background[-6:]
        self._badges: dict[int, bytes] = {}

    def draw(self, short_url: str) -> bytes:
        style, file = self._style, BytesIO()
        code = segno.make_qr(f"{short_url}?qr", error="h" if self._logo else "m")
        kind = "png" if self._logo and style.format == "pdf" else style.format
        code.save(
            file, kind=kind, scale=style.scale, dark="#" + style.color[-6:], light=self._light
        )
        if not self._logo:
            return file.getvalue()
        modules = len(code.matrix)
        covered = int(modules * _LOGO_SHARE) | 1  # Odd, as the code is, so it hides whole modules.
        side, corner = covered * style.scale, (_BORDER + (modules - covered) // 2) * style.scale
        if kind == "svg":
            place = f'x="{corner}" y="{corner}" width="{side}" height="{side}"'
            data = b64encode(self._badge(max(side, 300))).decode()
            image = f'<image {place} href="data:image/png;base64,{data}"/></svg>'
            return file.getvalue().replace(b"</svg>", image.encode())
        from PIL import Image as Picture

        picture = Picture.open(file).convert("RGB")
        picture.paste(Picture.open(BytesIO(self._badge(side))), (corner, corner))
        picture.save(file := BytesIO(), style.format, quality=95)
        return file.getvalue()

    def _badge(self, side: int) -> bytes:
        from PIL import Image as Picture
        from PIL import ImageOps

        assert self._logo
        if side not in self._badges:
            inner = max(1, side * 7 // 8)
            logo = Picture.open(BytesIO(self._logo.data)).convert("RGBA")
            logo.thumbnail((inner, inner))
            logo = ImageOps.pad(logo, (inner, inner))
            badge = Picture.new("RGB", (side, side), self._light)
            badge.paste(logo, ((side - inner) // 2,) * 2, logo)
            badge.save(file := BytesIO(), "png")
            self._badges[side] = file.getvalue()
        return self._badges[side]


class _Pipe(BytesIO):
    """A ZIP that cannot seek is written from front to back."""

    def tell(self) -> int:
        raise OSError

    def drain(self) -> bytes:
        written = self.getvalue()
        self.truncate(self.seek(0))
        return written


class QrService:
    def __init__(self, links: LinkService, images: ImageService) -> None:
        self._links, self._images = links, images

    async def _pen(self, caller: Caller, style: Style) -> _Pen:
        return _Pen(style, await self._images.get(caller, style.logo) if style.logo else None)

    async def draw(self, caller: Caller, link: Link, style: Style) -> bytes:
        caller.require_link(link, "read")
        pen = await self._pen(caller, style)
        return await asyncio.to_thread(pen.draw, self._links.view(link).short_url)

    async def zipped(self, caller: Caller, which: Selection, style: Style) -> AsyncIterator[bytes]:
        """A file for each link, in a folder for each domain."""
        caller.require("read")
        links = await self._links.chosen(caller, which, MOST_IN_ZIP)
        pen, pipe, names = await self._pen(caller, style), _Pipe(), set()
        with ZipFile(pipe, "w", ZIP_DEFLATED) as archive:
            for link in links:
                name = "/".join(filter(None, (link.domain, link.code.replace("/", "_"))))
                # Many disks do not tell capitals apart.
                name += f"-{link.id}" if name.casefold() in names else ""
                names.add(name.casefold())
                drawn = await asyncio.to_thread(pen.draw, self._links.view(link).short_url)
                archive.writestr(f"{name}.{style.format}", drawn)
                yield pipe.drain()
        yield pipe.drain()


def warning(short_url: str) -> str | None:
    host = urlsplit(short_url).hostname or ""
    try:
        local = ip_address(host).is_loopback
    except ValueError:
        local = host.rpartition(".")[2] == "localhost"
    if not local:
        return None
    return (
        f"This QR code holds the loopback address {host}, which no phone can reach. "
        "Set HOPCOUNT_BASE_URL before you print it."
    )
