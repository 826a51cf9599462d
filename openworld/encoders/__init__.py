"""Items to vectors, for each kind of data. A kind's libraries are imported only when that kind is used."""

from collections.abc import Mapping, Sequence

from openworld.encoders.arrays import SignalCodec, VectorCodec, VectorEncoder
from openworld.encoders.base import Codec, Encoded, Encoder, Packed
from openworld.encoders.choices import (
    AS_GIVEN,
    AUTO,
    DEEP_SVDD,
    ENCODERS,
    INSPECTION,
    PHOTOS,
    choices_for,
    encoder_name,
    model_of,
)
from openworld.encoders.features import Features
from openworld.encoders.image.codec import ImageCodec
from openworld.encoders.image.photos import PhotoEncoder
from openworld.encoders.image.pixels import PixelEncoder
from openworld.encoders.inspection.encoder import InspectionEncoder
from openworld.encoders.joined import JoinedEncoder
from openworld.encoders.log.encoder import LogCodec, LogEncoder
from openworld.encoders.signal import SpectrumEncoder
from openworld.encoders.table.codec import TableCodec
from openworld.encoders.table.columns import ColumnOptions
from openworld.encoders.table.encoder import TableEncoder
from openworld.encoders.table.prose import Prose
from openworld.encoders.text.encoder import TextCodec, TextEncoder
from openworld.encoders.text.format1 import PassageMeanEncoder
from openworld.errors import OpenWorldError
from openworld.parts import Part

__all__ = [
    "ENCODERS",
    "Codec",
    "Encoded",
    "Encoder",
    "Packed",
    "codec_for",
    "create_encoder",
    "encoder_name",
    "load_encoder",
]

_CODECS: Mapping[str, Codec] = {
    "text": TextCodec(),
    "table": TableCodec(),
    "image": ImageCodec(),
    "signal": SignalCodec(),
    "vector": VectorCodec(),
    "log": LogCodec(),
}
_STORED: Sequence[type[Features]] = (
    TextEncoder,
    PassageMeanEncoder,
    TableEncoder,
    PhotoEncoder,
    PixelEncoder,
    SpectrumEncoder,
    VectorEncoder,
)


def codec_for(kind: str, encoder: str | None = None) -> Codec:
    choices_for(kind)
    return ImageCodec(detailed=True) if encoder == INSPECTION else _CODECS[kind]


def create_encoder(kind: str, encoder: str | None, columns: Mapping[str, str] | Sequence[str] | None) -> Encoder:
    """A new encoder. No model is loaded until the first `encode`."""
    name = encoder_name(kind, encoder)
    if columns is not None and kind != "table":
        raise OpenWorldError(f"columns applies to kind 'table', not to {kind!r}; leave it out")
    sentences = TextEncoder(model_of(name), chooses=name == AUTO)
    match kind:
        case "text":
            return JoinedEncoder(sentences)
        case "table":
            return JoinedEncoder(
                TableEncoder(ColumnOptions.of(columns), None if name == DEEP_SVDD else Prose(sentences))
            )
        case "image" if name == INSPECTION:
            return InspectionEncoder(PhotoEncoder(PHOTOS))
        case "image":
            return JoinedEncoder(PixelEncoder() if name == DEEP_SVDD else PhotoEncoder(name))
        case "signal":
            return JoinedEncoder(SpectrumEncoder())
        case "log":
            return LogEncoder()
        case _:
            return VectorEncoder() if name == AS_GIVEN else JoinedEncoder(VectorEncoder(embeddings=name == AUTO))


def load_encoder(part: Part, pieces: Mapping[str, Part] | None = None) -> Encoder:
    """The encoder whose `to_part` gave this, and whose own pieces are among these."""
    if part.meta.get("encoder") == InspectionEncoder.tag:
        return InspectionEncoder.from_parts(part, pieces or {})
    if part.meta.get("encoder") == LogEncoder.tag:
        return LogEncoder()
    by_tag = {stored.tag: stored for stored in _STORED}
    if part.meta.get("encoder") not in by_tag:
        raise OpenWorldError(f"this version has no encoder {part.meta.get('encoder')!r}; upgrade openworld")
    features = by_tag[part.meta["encoder"]].from_part(part)
    return JoinedEncoder.around(features, part) if JoinedEncoder.tag in part.meta else features
