"""From examples to an encoder and a model."""

from collections.abc import Collection, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from openworld.encoders import create_encoder
from openworld.encoders.base import Encoded
from openworld.engine.snapshots.snapshot import Encoding, Snapshot
from openworld.errors import OpenWorldError
from openworld.recognition import Recognizer, Role
from openworld.store import items
from openworld.store.head import Settings
from openworld.store.items import ItemRow
from openworld.store.log import Label


class Example(NamedTuple):
    row: ItemRow
    label: Label


def load_examples(db: Connection, labels: Mapping[int, Label]) -> list[Example]:
    return [Example(row, labels[row.position]) for row in items.at(db, list(labels))]


def blank_encoding(settings: Settings) -> Encoding:
    return Encoding(create_encoder(settings.kind, settings.encoder, settings.columns))


def fit_encoding(previous: Encoding, contents: Mapping[str, bytes], labels: Sequence[str] | None) -> Encoding:
    """`contents` by id. Without labels, only shapes and scales are fitted."""
    encoder, trained = previous.encoder.fit(list(contents.values()), labels)
    seen = frozenset(contents if encoder.learns else ())
    return Encoding(encoder, len(labels or ()), seen, frozenset(compress(contents, trained)))


def refit_encoding(previous: Encoding, examples: Sequence[Example]) -> Encoding:
    """On what people said alone: a network that trained on the model's guesses would harden them."""
    said = [example for example in examples if example.label.source != "inferred"]
    return fit_encoding(previous, {row.id: row.content for row, _ in said}, [label.name for _, label in said])


def encode_examples(encoding: Encoding, examples: Sequence[Example]) -> np.ndarray:
    if not examples:
        return np.empty((0, 0), np.float32)
    return checked(encoding.vectors_of([example.row for example in examples]), examples)


def checked(encoded: Encoded, examples: Sequence[Example]) -> np.ndarray:
    for place, cause in encoded.errors.items():
        raise OpenWorldError(f"Item {examples[place].row.id!r} does not fit the other examples: {cause}")
    return encoded.vectors


def learn(
    recognizer: Recognizer,
    encoding: Encoding,
    examples: Sequence[Example],
    vectors: np.ndarray,
    replacing: Collection[str] = (),
) -> Snapshot:
    """An unpublished snapshot; `recognizer` stays as it is."""
    learner = recognizer.copy()
    roles = np.array([_role(example, encoding) for example in examples], np.int8)
    learner.learn(vectors, [example.label.name for example in examples], roles=roles, replacing=replacing)
    return Snapshot(0, encoding, learner)


def _role(example: Example, encoding: Encoding) -> Role:
    if example.label.source == "inferred":
        return Role.INFERRED
    if example.row.id in encoding.trained:
        return Role.FITTED
    return Role.TYPICAL if example.label.source == "taught" else Role.PICKED


def store_vectors(db: Connection, encoding: Encoding, rows: Sequence[ItemRow], vectors: np.ndarray) -> None:
    """Brings the stored vectors of these rows up to date, so that they are not encoded again."""
    if not encoding.encoder.verbatim:
        stale = [place for place, row in enumerate(rows) if not encoding.is_current(row)]
        positions = [rows[place].position for place in stale]
        items.set_vectors(db, positions, encoding.to_store(vectors[stale]), encoding.version)
