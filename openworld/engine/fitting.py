"""From examples to an encoder and a model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from openworld.encoders import create_encoder
from openworld.encoders.inspection.encoder import InspectionEncoder
from openworld.engine import good_parts
from openworld.engine.snapshot import Encoding, Snapshot
from openworld.errors import OpenWorldError
from openworld.recognition import Role
from openworld.store import classes, items, log
from openworld.store.head import WorldSettings
from openworld.store.items import ItemRow
from openworld.store.log import Change, Label

SCALING_ITEMS = 500  # an untaught world fits its scales on this many first items


class Example(NamedTuple):
    row: ItemRow
    label: Label


class MisfitError(OpenWorldError):
    """Some examples are unlike the rest in shape. `causes` are by item id."""

    def __init__(self, causes: dict[str, str]) -> None:
        item_id, cause = next(iter(causes.items()))
        super().__init__(f"Item {item_id!r} does not fit the other examples: {cause}")
        self.causes = causes


def load_examples(db: Connection, labels: Mapping[int, Label]) -> list[Example]:
    return [Example(row, labels[row.position]) for row in items.at(db, list(labels))]


def examples_after(db: Connection, changes: Sequence[Change], class_ids: Collection[str] | None) -> list[Example]:
    """The stored items that these changes label, and the others of these classes, or of all."""
    labels: dict[int, Label | None] = {**log.labels_of(db, class_ids), **{c.position: c.new for c in changes}}
    return load_examples(db, {position: label for position, label in labels.items() if label})


def shrinking(changes: Sequence[Change]) -> set[str]:
    """The classes that lose an example. They are learned afresh, since the model keeps only a sample of each."""
    return {change.old.class_id for change in changes if change.old}


def blank_encoding(settings: WorldSettings) -> Encoding:
    return Encoding(create_encoder(settings.kind, settings.encoder, settings.columns))


def fit_encoding(previous: Encoding, contents: Mapping[str, bytes], labels: Sequence[str] | None) -> Encoding:
    """`contents` by id. Without labels, only shapes and scales are fitted."""
    encoder, trained = previous.encoder.fit(list(contents.values()), labels)
    seen = frozenset(contents if encoder.learns else ())
    return Encoding(encoder, len(labels or ()), seen, frozenset(compress(contents, trained)))


def refit_encoding(previous: Encoding, examples: Sequence[Example], names: Mapping[str, str]) -> Encoding:
    """On what people said alone: a network that trained on the model's guesses would harden them."""
    given = [example for example in examples if log.given(example.label)]
    if isinstance(previous.encoder, InspectionEncoder):
        good = good_parts.classes_among((label for _, label in given), names)
        given = [example for example in given if example.label.class_id in good]
    return fit_encoding(previous, {row.id: row.content for row, _ in given}, [label.class_id for _, label in given])


def fresh_encoding(
    db: Connection, settings: WorldSettings, examples: Sequence[Example], without: Collection[str] = ()
) -> Encoding:
    """One that owes nothing to any stored encoder, nor to the items with the ids `without`."""
    blank = blank_encoding(settings)
    if examples:
        return refit_encoding(blank, examples, classes.names(db))
    earliest = {key: content for key, content in items.first_contents(db, SCALING_ITEMS).items() if key not in without}
    return fit_encoding(blank, earliest, None) if earliest else blank


def encode(encoding: Encoding, examples: Sequence[Example]) -> np.ndarray:
    if not examples:
        return np.empty((0, 0), np.float32)
    encoded = encoding.vectors_of([example.row for example in examples])
    if encoded.errors:
        raise MisfitError({examples[place].row.id: cause for place, cause in encoded.errors.items()})
    return encoded.vectors


def learn(
    snapshot: Snapshot, examples: Sequence[Example], vectors: np.ndarray | None = None, replacing: Collection[str] = ()
) -> Snapshot:
    """The next snapshot, yet to be published; this one stays as it is."""
    snapshot, recognizer = good_parts.remember(snapshot, examples, replacing), snapshot.recognizer.copy()
    vectors = encode(snapshot.encoding, examples) if vectors is None else vectors
    copies = snapshot.copies.updated((example for example in examples if log.given(example.label)), replacing)
    snapshot, bad = good_parts.set_aside(snapshot, examples, vectors)
    if bad:
        examples, vectors = [each for at, each in enumerate(examples) if at not in bad], np.delete(vectors, bad, 0)
    roles = np.array([_role(example, snapshot.encoding) for example in examples], np.int8)
    class_ids, times = [label.class_id for _, label in examples], [label.event_id for _, label in examples]
    recognizer.learn(vectors, class_ids, roles=roles, times=times, replacing=replacing)
    return replace(snapshot, recognizer=recognizer, copies=copies)


def _role(example: Example, encoding: Encoding) -> Role:
    if example.label.source == "inferred":
        return Role.INFERRED
    if example.row.id in encoding.trained:
        return Role.FITTED
    if example.label.source == "taught":
        return Role.TYPICAL
    return Role.PICKED if example.row.label == example.label.class_id else Role.CORRECTED


def store_vectors(db: Connection, encoding: Encoding, rows: Sequence[ItemRow], vectors: np.ndarray) -> None:
    """Brings the stored vectors of these rows up to date, so that they are not encoded again."""
    if not encoding.encoder.verbatim:
        stale = [place for place, row in enumerate(rows) if not encoding.is_current(row)]
        positions = [rows[place].position for place in stale]
        items.set_vectors(db, positions, encoding.to_store(vectors[stale]), encoding.version)
