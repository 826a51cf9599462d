"""What `encoder=` may name."""

from collections.abc import Mapping

from openworld.encoders.hub import resolve_model
from openworld.errors import OpenWorldError

AUTO, DEEP_SVDD, INSPECTION, AS_GIVEN = "auto", "deep-svdd", "inspection", "as-given"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PHOTOS = "facebook/dinov2-small"

_MODELS = {"english": ENGLISH, "multilingual": MULTILINGUAL}
_FOR_PROSE = {
    AUTO: "Reads prose with the English or the multilingual model, whichever the examples need.",
    "english": "Reads prose with a small, fast English model. Downloads 90 MB.",
    "multilingual": "Reads prose in about fifty languages, at half the speed. Downloads 470 MB.",
}
# The built-in encoders of each kind, with the default first.
ENCODERS: Mapping[str, Mapping[str, str]] = {
    "text": _FOR_PROSE,
    "table": {**_FOR_PROSE, DEEP_SVDD: "Matches prose by its words alone. Downloads nothing."},
    "image": {
        PHOTOS: "For photos of objects and scenes. Downloads 90 MB.",
        INSPECTION: "For parts and surfaces: finds where a photo differs from good ones. Downloads 90 MB.",
        DEEP_SVDD: "For small, aligned images such as characters and signs. Downloads nothing.",
    },
    "signal": {DEEP_SVDD: "Compares the windows' spectra."},
    "log": {"words": "Compares the lines' words."},
    "vector": {
        AUTO: "Compares the vectors, and adds an embedding learned from the labels if it proves to help.",
        AS_GIVEN: "Compares the vectors as they are.",
        DEEP_SVDD: "Adds an embedding learned from the labels, unless it proves to harm.",
    },
}
_TAKE_MODELS = ("text", "table", "image")


def choices_for(kind: str) -> Mapping[str, str]:
    if kind not in ENCODERS:
        raise OpenWorldError(f"there is no kind {kind!r}; use one of {', '.join(ENCODERS)}")
    return ENCODERS[kind]


def encoder_name(kind: str, encoder: str | None) -> str:
    """The name that `encoder` stands for: the kind's default for None, and a folder as an absolute path."""
    choices = list(choices_for(kind))
    if encoder is None or encoder in choices:
        return encoder or choices[0]
    if kind in _TAKE_MODELS and not any(encoder in list(others) for others in ENCODERS.values()):
        return resolve_model(encoder)
    models = ", a Hugging Face name or a folder" if kind in _TAKE_MODELS else ""
    raise OpenWorldError(
        f"there is no encoder {encoder!r} for kind {kind!r}; use {', '.join(map(repr, choices))}{models}"
    )


def model_of(name: str) -> str:
    """The sentence model behind a choice; until the examples decide, the English one."""
    return ENGLISH if name == AUTO else _MODELS.get(name, name)
