"""Files, bytes and arrays to upright 8-bit RGB."""

import io
import os
from dataclasses import dataclass

import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from fiqa_tf.errors import PhotoError

Source = str | os.PathLike[str] | bytes | np.ndarray

MAX_PIXELS = 256_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF", "JPEG2000", "PPM")
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".heic", ".heif", ".hif", ".avif"}
    | {".tif", ".tiff", ".bmp", ".gif", ".jp2", ".j2k", ".jpf", ".jpx", ".ppm", ".pgm", ".pnm"}
)

pillow_heif.register_heif_opener()
# Pillow's own guard is process-wide and stops short of what phones produce, so it is raised to our limit.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


@dataclass(frozen=True)
class Photo:
    """Upright pixels, `reduction` times smaller than the full photo of `width` by `height`."""

    pixels: np.ndarray
    reduction: float
    width: int
    height: int


def decode(source: Source, short_side: int | None = None) -> Photo:
    """Decodes a photo. A JPEG may come out smaller, which is quicker, but no smaller than `short_side`."""
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if not isinstance(source, str | bytes | os.PathLike):
        raise PhotoError("unreadable", f"expected a path, bytes or a uint8 array, got {type(source).__name__}")
    try:
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS) as image:
            width, height = image.size
            _check_size(width, height)
            draft = image.draft("RGB", (short_side, short_side)) if short_side else None
            reduction = width / draft[1][2] if draft else 1.0
            ImageOps.exif_transpose(image, in_place=True)
            pixels = _rgb(image)
    except PhotoError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise PhotoError("too_large", f"more than {MAX_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError as error:
        raise PhotoError("unreadable", "empty, or not a photo in a known format") from error
    except Exception as error:  # decoders raise many types on damaged files
        raise PhotoError("unreadable", getattr(error, "strerror", None) or str(error).strip()) from error
    if (pixels.shape[1] > pixels.shape[0]) != (width > height):
        width, height = height, width
    return Photo(pixels, reduction, width, height)


def starts_like_a_photo(path: str) -> bool:
    try:
        Image.open(path, formats=FORMATS).close()
    except Exception as error:  # decoders raise many types on other files
        return isinstance(error, Image.DecompressionBombError)
    return True


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise PhotoError("too_large", f"{width}×{height} is more than {MAX_PIXELS // 10**6} megapixels")


def _rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _from_array(array: np.ndarray) -> Photo:
    if array.dtype != np.uint8 or array.size == 0 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
        raise PhotoError("unreadable", f"expected a uint8 array [height, width, 3], got {array.dtype} {array.shape}")
    height, width = array.shape[:2]
    _check_size(width, height)
    pixels = np.ascontiguousarray(array) if array.shape[2:] == (3,) else _rgb(Image.fromarray(array))
    return Photo(pixels, 1.0, width, height)
