"""The encoder for photos."""

from collections.abc import Sequence

from openworld.encoders.base import Encoded
from openworld.encoders.features import Pretrained


class PhotoEncoder(Pretrained):
    """Unit-length features of a pretrained vision model."""

    tag = "image"

    def _encode(self, contents: Sequence[bytes]) -> Encoded:
        from openworld.encoders.image.model import vision_model

        return Encoded(vision_model(self.located).embed(contents), {})
