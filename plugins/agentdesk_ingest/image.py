"""Images, upright and at a size that models accept."""

from io import BytesIO
from typing import TYPE_CHECKING

from PIL import Image, ImageOps

from agentdesk import Document, IngestSource, Section, too_large
from agentdesk_ingest.failures import parsing
from agentdesk_ingest.notes import not_read
from agentdesk_ingest.parts import picture_part

if TYPE_CHECKING:
    from agentdesk import MessagePart

MAX_MEGAPIXELS = 80
LONGEST_SIDE = 1568

# Pillow reads some other formats by running outside programs.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")
_AVIF_ERROR = RuntimeError
_MAX_PNG_BYTES = 1_000_000


def read(source: IngestSource) -> Document:
    with (
        parsing(source, "a picture", _AVIF_ERROR),
        _open(source, source.path.read_bytes()) as image,
    ):
        # The further frames of a camera's MPO file are previews of the first.
        frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        section = Section("", images=(_fit(image),))
    return Document([section], not_read({"further frame": frames - 1}), incomplete=frames > 1)


def picture(source: IngestSource, data: bytes) -> "MessagePart":
    """An image that is stored inside `source`."""
    with parsing(source, "a picture", _AVIF_ERROR), _open(source, data) as image:
        return _fit(image)


def encode(image: Image.Image, *, photo: bool = False) -> "MessagePart":
    """PNG keeps text and lines sharp, so JPEG is only for photos and for what PNG makes big."""
    if not photo:
        image.save(png := BytesIO(), "PNG", compress_level=3)
        if png.tell() <= _MAX_PNG_BYTES:
            return picture_part("image/png", png.getvalue())
    image.save(jpeg := BytesIO(), "JPEG", quality=85)
    return picture_part("image/jpeg", jpeg.getvalue())


def _open(source: IngestSource, data: bytes) -> Image.Image:
    excess = too_large(source, f"it has more than {MAX_MEGAPIXELS} million pixels")
    try:
        image = Image.open(BytesIO(data), formats=_FORMATS)
    except Image.DecompressionBombError as error:
        raise excess from error
    if image.width * image.height > MAX_MEGAPIXELS * 10**6:
        raise excess
    return image


def _fit(image: Image.Image) -> "MessagePart":
    photo = image.format in ("JPEG", "MPO")
    image.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I;16"):  # a plain conversion clips these to white
        image = image.convert("I").point(lambda level: level / 257)
    if image.mode != (mode := "RGBA" if image.has_transparency_data else "RGB"):
        image = image.convert(mode)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    # A new canvas also leaves the metadata behind, such as where a photo was taken.
    canvas = Image.new("RGB", image.size, "white")
    canvas.paste(image, mask=image if image.mode == "RGBA" else None)
    return encode(canvas, photo=photo)
