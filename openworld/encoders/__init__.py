"""Items to vectors, for each kind of data. A kind's libraries are imported only when that kind is used."""

from collections.abc import Mapping, Sequence
from typing import get_args

from openworld.encoders.arrays import SignalCodec, VectorCodec, VectorEncoder
from openworld.encoders.base import Codec, Encoded, Encoder, Packed
from openworld.encoders.features import Features
from openworld.encoders.hub import resolve_model
from openworld.encoders.image.codec import ImageCodec
from openworld.encoders.image.photos import PhotoEncoder
from openworld.encoders.image.pixels import PixelEncoder
from openworld.encoders.joined import JoinedEncoder
from openworld.encoders.log.encoder import LogCodec, LogEncoder
from openworld.encoders.signal import SpectrumEncoder
from openworld.encoders.table.codec import TableCodec
from openworld.encoders.table.columns import ColumnOptions
from openworld.encoders.table.encoder import TableEncoder
from openworld.encoders.text.encoder import TextCodec, TextEncoder
from openworld.errors import OpenWorldError
from openworld.parts import Part
from openworld.records import Kind

__all__ = ["Codec", "Encoded", "Encoder", "Packed", "codec_for", "create_encoder", "encoder_name", "load_encoder"]

DEEP_SVDD = "deep-svdd"
AS_GIVEN = "as-given"

_CODECS: Mapping[str, Codec] = {
    "text": TextCodec(),
    "table": TableCodec(),
    "image": ImageCodec(),
    "signal": SignalCodec(),
    "vector": VectorCodec(),
    "log": LogCodec(),
}
_DEFAULTS = {
    "text": "sentence-transformers/all-MiniLM-L6-v2",
    "table": DEEP_SVDD,
    "image": "facebook/dinov2-small",
    "signal": DEEP_SVDD,
    "vector": AS_GIVEN,
    "log": "words",
}
_STORED: Sequence[type[Features]] = (
    TextEncoder,
    TableEncoder,
    PhotoEncoder,
    PixelEncoder,
    SpectrumEncoder,
    VectorEncoder,
)


def codec_for(kind: str) -> Codec:
    _check_kind(kind)
    return _CODECS[kind]


def encoder_name(kind: str, encoder: str | None) -> str:
    """The name that `encoder` stands for: the kind's default for None, and a folder as an absolute path."""
    _check_kind(kind)
    if encoder is None or encoder == _DEFAULTS[kind]:
        return _DEFAULTS[kind]
    if encoder == DEEP_SVDD:
        if kind == "text":
            raise OpenWorldError(f"encoder {DEEP_SVDD!r} does not read text; give a Hugging Face name or a folder")
        return DEEP_SVDD
    if kind in ("text", "image"):
        return resolve_model(encoder)
    choices = " or ".join(map(repr, sorted({_DEFAULTS[kind], DEEP_SVDD})))
    raise OpenWorldError(f"there is no encoder {encoder!r} for kind {kind!r}; use {choices}")


def create_encoder(kind: str, encoder: str | None, columns: Mapping[str, str] | Sequence[str] | None) -> Encoder:
    """A new encoder. No model is loaded until the first `encode`."""
    name = encoder_name(kind, encoder)
    if columns is not None and kind != "table":
        raise OpenWorldError(f"columns applies to kind 'table', not to {kind!r}; leave it out")
    match kind:
        case "text":
            return TextEncoder(name)
        case "table":
            return JoinedEncoder(TableEncoder(ColumnOptions.of(columns)))
        case "image":
            return JoinedEncoder(PixelEncoder()) if name == DEEP_SVDD else PhotoEncoder(name)
        case "signal":
            return JoinedEncoder(SpectrumEncoder())
        case "log":
            return LogEncoder()
        case _:
            return JoinedEncoder(VectorEncoder()) if name == DEEP_SVDD else VectorEncoder()


def load_encoder(part: Part) -> Encoder:
    """The encoder whose `to_part` gave this."""
    if part.meta.get("encoder") == LogEncoder.tag:
        return LogEncoder()
    by_tag = {stored.tag: stored for stored in _STORED}
    if part.meta.get("encoder") not in by_tag:
        raise OpenWorldError(f"this version has no encoder {part.meta.get('encoder')!r}; upgrade openworld")
    features = by_tag[part.meta["encoder"]].from_part(part)
    return JoinedEncoder.around(features, part) if JoinedEncoder.tag in part.meta else features


def _check_kind(kind: str) -> None:
    if kind not in get_args(Kind):
        raise OpenWorldError(f"there is no kind {kind!r}; use one of {', '.join(get_args(Kind))}")
