"""Turns whatever holds an image into upright 8-bit grey or RGB, and stores that compactly."""

import io
import struct
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from openworld.encoders.base import Packed
from openworld.encoders.packing import a_type, first_line, pack_each
from openworld.errors import OpenWorldError

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 120_000_000  # above any phone camera's; checked before a file is decoded
EXACT_PIXELS = 96 * 96  # an image up to this size is stored pixel for pixel, as each may matter
STORED_SIDE = 512  # a larger photo is shrunk to this: more than models read, and enough for a person to judge
DETAILED_PIXELS = 2048 * 2048  # kept for inspection, in any proportions
JPEG_QUALITY, JPEG_SIDE = 90, 65_500  # the format holds no longer side
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "HEIF")  # no EPS: Pillow runs Ghostscript on it
STRAY_PIXELS = 0.001  # this share at each end does not count towards a 16-bit frame's range: sensors have stuck pixels
LEAST_LEVELS = 192  # of the 256 that a 16-bit frame's range is spread over; the rest leave room for those pixels

_RAW = struct.Struct("<cHHB")  # a mark, height, width, channels
_RAW_MARK = b"R"  # no JPEG starts with it
_WHITE = (255, 255, 255, 255)


@dataclass(frozen=True)
class ImageCodec:
    detailed: bool = False  # whether a large photo keeps enough of its size to show a small defect

    def pack(self, items: Any) -> Packed:
        return pack_each(items, self._pack_one, "a list of uint8 arrays, PIL images, paths or image files' bytes")

    def unpack(self, content: bytes) -> np.ndarray:
        """Shaped (height, width) for grey and (height, width, 3) for colour."""
        return np.array(pixels_of(content))

    def _pack_one(self, item: Any) -> bytes:
        if isinstance(item, np.ndarray | list):
            item = _checked_array(item)
            if item.dtype == np.uint8 and item.shape[2:] in ((), (3,)) and _is_small(*item.shape[:2]):
                return _raw(item)
        image = _upright(item)
        if _is_small(image.height, image.width):
            return _raw(np.asarray(image))
        side = STORED_SIDE
        if self.detailed:
            side = min(JPEG_SIDE, int((DETAILED_PIXELS * max(image.size) / min(image.size)) ** 0.5))
        image.thumbnail((side, side))
        file = io.BytesIO()
        image.info.clear()
        image.save(file, "JPEG", quality=JPEG_QUALITY)
        return file.getvalue()


def pixels_of(content: bytes) -> np.ndarray:
    """A read-only view of a stored image."""
    if content.startswith(_RAW_MARK):
        _, height, width, channels = _RAW.unpack_from(content)
        pixels = np.frombuffer(content, np.uint8, offset=_RAW.size)
        return pixels.reshape((height, width) if channels == 1 else (height, width, channels))
    from PIL import Image

    return np.asarray(Image.open(io.BytesIO(content), formats=["JPEG"]))


def resized(pixels: np.ndarray, channels: int, height: int, width: int) -> np.ndarray:
    """Shaped (channels, height, width). The image is stretched, not cropped: what is new may be at its edge."""
    if pixels.shape != ((height, width) if channels == 1 else (height, width, channels)):
        from PIL import Image

        image = Image.fromarray(pixels).convert("L" if channels == 1 else "RGB")
        pixels = np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))
    return pixels.reshape(height, width, channels).transpose(2, 0, 1)


def _is_small(height: int, width: int) -> bool:
    return height * width <= EXACT_PIXELS


def _raw(pixels: np.ndarray) -> bytes:
    return _RAW.pack(_RAW_MARK, *pixels.shape[:2], 1 if pixels.ndim == 2 else 3) + pixels.tobytes()


def _checked_array(item: np.ndarray | list[Any]) -> np.ndarray:
    array = item if isinstance(item, np.ndarray) else _whole_numbers(item)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if array.ndim not in (2, 3) or array.shape[2:] not in ((), (2,), (3,), (4,)):
        raise OpenWorldError(f"an image must be (height, width) or (height, width, 1 to 4), not shape {array.shape}")
    _check_size(*array.shape[:2])
    if array.dtype == np.uint16:
        return _from_sixteen_bits(array)
    if array.dtype == bool:
        return np.asarray(array * np.uint8(255))
    if array.dtype == np.uint8 or (array.dtype.kind in "iu" and array.min() >= 0 and array.max() <= 255):
        return array.astype(np.uint8, copy=False)
    raise OpenWorldError(
        f"an image must hold integers from 0 to 255, and this has other {array.dtype} values; use uint8"
    )


def _from_sixteen_bits(frame: np.ndarray) -> np.ndarray:
    """Thermal, X-ray and 12-bit cameras use a sliver of the range, so a window around that sliver becomes 8 bits."""
    if frame.max() <= 255:
        return frame.astype(np.uint8)
    lowest, highest = np.quantile(frame, [STRAY_PIXELS, 1 - STRAY_PIXELS]).tolist()
    step = max(1, (highest - lowest) / LEAST_LEVELS)
    if step >= 256 or not (frame % 257).any():  # all of the range is used, or these were 8 bits once
        return (frame >> 8).astype(np.uint8)
    start = lowest * (65_536 - 256 * step) / (65_536 - (highest - lowest))  # a brighter frame stays brighter
    levels: np.ndarray = (frame.astype(np.float32) - start) / step
    return levels.clip(0, 255).astype(np.uint8)


def _whole_numbers(rows: list[Any]) -> np.ndarray:
    """Nested lists, as JSON brings an image. Anything but pixel values stays float, and is refused as that."""
    try:
        array = np.asarray(rows, float)
    except TypeError, ValueError, OverflowError:
        raise OpenWorldError("an image given as lists must be rows of numbers, all of one length") from None
    return array.astype(np.uint8) if (array == array.round().clip(0, 255)).all() else array


def _check_size(height: int, width: int) -> None:
    if height * width == 0:
        raise OpenWorldError("the image is empty")
    if height * width > MAX_PIXELS:
        raise OpenWorldError(f"the image is {width:,} × {height:,}, and the limit is {MAX_PIXELS:,} pixels")


def _upright(item: Any) -> Image:
    """A new image in mode L or RGB."""
    from pi_heif import register_heif_opener
    from PIL import Image, UnidentifiedImageError

    register_heif_opener()
    if not isinstance(item, np.ndarray | Image.Image | bytes | str | Path):
        raise OpenWorldError(f"an image must be an array, a PIL image, a path or a file's bytes, not {a_type(item)}")
    what = f"the image {str(item)[:200]!r}" if isinstance(item, str | Path) else "the image"
    try:
        if isinstance(item, np.ndarray | Image.Image):
            return _eight_bit(Image.fromarray(item) if isinstance(item, np.ndarray) else item)
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            opened = Image.open(io.BytesIO(item) if isinstance(item, bytes) else item, formats=FORMATS)
        with opened:
            return _eight_bit(opened)
    except OpenWorldError:
        raise
    except Image.DecompressionBombError:
        raise OpenWorldError(f"{what} is over the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise OpenWorldError(f"{what} is damaged, or is not one of {', '.join(FORMATS)} (HEIC)") from None
    except Exception as error:  # Pillow's decoders raise many types on a damaged file
        raise OpenWorldError(f"cannot read {what}: {getattr(error, 'strerror', None) or first_line(error)}") from None


def _eight_bit(image: Image) -> Image:
    from PIL import Image, ImageOps

    _check_size(image.height, image.width)
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Pillow's own conversion would clip 16 bits at 255
        return Image.fromarray(_from_sixteen_bits(np.asarray(image).clip(0, 65_535)))
    if image.mode == "F":
        raise OpenWorldError("the image holds floating-point pixels, whose range is unknown; save it in 8 or 16 bits")
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, _WHITE), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)
