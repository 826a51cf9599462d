"""The codec and the encoder for log lines."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from openworld.encoders.base import Encoded, Encoder, Packed
from openworld.encoders.log.masking import masked
from openworld.encoders.log.tokens import shape_of
from openworld.encoders.text.encoder import TextCodec
from openworld.parts import Part
from openworld.recognition.templates.shapes import to_vectors

MAX_NOISE = 0.1  # the share of a line's characters that may be control codes or undecodable

_NOISE = re.compile(
    "[\0-\x08\x0e-\x1a\x1c-\x1f\x7f]|(?<![a-z]{2})\ufffd(?![a-z]{2})"
)  # in a word, it is only an accent


class LogCodec(TextCodec):
    def pack(self, items: Any) -> Packed:
        packed = super().pack(items)
        for place, content in enumerate(packed.contents):
            line = content.decode()
            is_plain = line.isascii() and line.isprintable()
            if not is_plain and len(_NOISE.findall(line)) > MAX_NOISE * len(line):
                packed.errors.setdefault(place, "this is binary data, not a line of a log")
        return packed


class LogEncoder(Encoder):
    """It learns nothing, and is quicker than reading a stored vector would be."""

    tag = "log"
    verbatim = True

    def fit(self, contents: Sequence[bytes], labels: Sequence[str] | None) -> tuple[Encoder, np.ndarray]:
        return self, np.zeros(len(contents), bool)

    def encode(self, contents: Sequence[bytes]) -> Encoded:
        return Encoded(to_vectors(list(map(shape_of, masked(contents)))), {})

    def describe(self) -> Mapping[str, str]:
        return {"log": "the words of each line, without its times, numbers, ids, addresses and paths"}

    def to_part(self) -> Part:
        return Part(meta={"encoder": self.tag})
