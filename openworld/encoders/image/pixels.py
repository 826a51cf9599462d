"""Small images as their own pixels, which needs no download."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from openworld.encoders.base import Encoded
from openworld.encoders.features import Features, commonest
from openworld.encoders.image.codec import pixels_of, resized
from openworld.parts import Part

MAX_SIDE = 32  # finer pixels add more noise to a distance than shape


@dataclass(frozen=True)
class PixelEncoder(Features):
    """Every image is brought to the commonest size among the examples, at most MAX_SIDE a side."""

    tag = "pixels"
    shape: tuple[int, int, int] = (0, 0, 0)  # channels, height, width

    @property
    def fitted(self) -> bool:
        return all(self.shape)

    @property
    def learns(self) -> bool:
        return True

    @property
    def picture_shape(self) -> tuple[int, int, int]:
        return self.shape

    def _fit(self, contents: Sequence[bytes], labels: Sequence[str] | None) -> Self:
        shapes = [pixels_of(content).shape for content in contents]
        height, width = commonest(shape[:2] for shape in shapes)
        channels = 3 if any(len(shape) == 3 for shape in shapes) else 1
        return type(self)((channels, min(height, MAX_SIDE), min(width, MAX_SIDE)))

    def _encode(self, contents: Sequence[bytes]) -> Encoded:
        images = np.empty((len(contents), *self.shape), np.float32)
        for row, content in enumerate(contents):
            images[row] = resized(pixels_of(content), *self.shape)
        return Encoded(images.reshape(-1, int(np.prod(self.shape))) / 255, {})

    def describe(self) -> Mapping[str, str]:
        channels, height, width = self.shape
        size = f"{width} × {height} {'grey' if channels == 1 else 'colour'} " if self.fitted else ""
        return {"image": f"{size}pixels"}

    def to_part(self) -> Part:
        return Part(meta={"encoder": self.tag, "shape": self.shape})

    @classmethod
    def from_part(cls, part: Part) -> Self:
        return cls(tuple(part.meta["shape"]))
