"""Which examples an inspection world takes for good parts, and how its memory of them follows the labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from openworld.encoders.inspection.encoder import InspectionEncoder, key_of
from openworld.engine.copies import hash_of
from openworld.engine.snapshot import Snapshot
from openworld.store import items, log
from openworld.store.items import ItemRow
from openworld.store.log import Change, Label
from openworld.wording import quoted

GOOD_NAME = re.compile(r"good([ _-].*)?|ok|okay|normal|pass|(.+[ _-])?free|no[ _-]?defects?", re.IGNORECASE)
SETTLED = 10  # examples; the first class to be taught so many stays the good one, however the defects pile up
FEW_BAD = 0.2  # of the photos taught together; when more look defective, they are a variety that was taught on purpose


def inspects(snapshot: Snapshot) -> bool:
    return isinstance(snapshot.encoding.encoder, InspectionEncoder)


def classes_among(labels: Iterable[Label], names: Mapping[str, str]) -> set[str]:
    """Those whose names say that they are good; or else the first to be taught SETTLED examples; or the largest."""
    sizes, taught = Counter[str](), defaultdict[str, list[int]](list)
    for label in filter(log.given, labels):
        sizes[label.class_id] += 1
        if label.source == "taught":
            taught[label.class_id].append(label.event_id)
    if named := {class_id for class_id in sizes if GOOD_NAME.fullmatch(names[class_id])}:
        return named
    settled = {key: sorted(events)[SETTLED - 1] for key, events in taught.items() if len(events) >= SETTLED}
    return set(sorted(settled or sizes, key=lambda key: (settled.get(key, 0), -sizes[key], key))[:1])


def outdated(
    db: Connection, snapshot: Snapshot, changes: Sequence[Change], names: Mapping[str, str], *, growth: bool = True
) -> bool:
    """Whether after these changes other classes are the good ones or, with `growth`, the good parts have doubled."""
    encoding = snapshot.encoding
    if not isinstance(encoding.encoder, InspectionEncoder):
        return False
    after: dict[int, Label | None] = {**log.labels_of(db), **{change.position: change.new for change in changes}}
    labels = [label for label in after.values() if label and log.given(label)]
    good = classes_among(labels, names)
    count = sum(label.class_id in good for label in labels)
    return good != set(encoding.encoder.classes) or (growth and count >= 2 * encoding.examples > 0)


def remember(snapshot: Snapshot, examples: Iterable[tuple[ItemRow, Label]], replacing: Collection[str]) -> Snapshot:
    """Adds the good ones of these examples to the memory, and drops any photo whose latest label is not good.

    The encoder keeps its version, since a few photos more or less change the others' vectors too little to encode them.
    """
    encoding, encoder = snapshot.encoding, snapshot.encoding.encoder
    if not isinstance(encoder, InspectionEncoder):
        return snapshot
    given = [(row, label) for row, label in examples if log.given(label)]
    offered = [(key_of(row.content), row) for row, label in given if label.class_id in encoder.classes]
    contents = {key: row.content for key, row in offered}
    keys, good = [*(contents.keys() | encoder.memory.photos.keys())], set(map(hash_of, encoder.classes))
    rulings = snapshot.copies.updated(given, replacing).look_up_hashes(keys)
    revised = encoder.holding({keys[place]: owner for place, owner, _ in rulings if owner in good}, contents)
    seen = encoding.seen | {row.id for key, row in offered if key in revised.memory.photos}
    if revised is encoder and seen == encoding.seen:
        return snapshot
    return replace(snapshot, encoding=replace(encoding, encoder=revised, seen=seen))


def set_aside(
    snapshot: Snapshot, examples: Sequence[tuple[ItemRow, Label]], vectors: np.ndarray
) -> tuple[Snapshot, list[int]]:
    """Drops the few photos that look defective among many taught as good, and gives their places among the examples.

    The model must not learn them either: each would let all defects of its type pass.
    """
    encoding, encoder = snapshot.encoding, snapshot.encoding.encoder
    if not isinstance(encoder, InspectionEncoder) or not examples:
        return snapshot, []
    lessons, defective, places = defaultdict[Label, list[int]](list), encoder.baseline.look_defective(vectors), []
    for place, (_, label) in enumerate(examples):
        if label.source == "taught" and label.class_id in encoder.classes:
            lessons[label].append(place)
    for together in lessons.values():
        if len(together) >= SETTLED and defective[together].mean() <= FEW_BAD:
            places += [place for place in together if defective[place]]
    revised = encoder.without({key_of(examples[place][0].content) for place in places})
    return snapshot if revised is encoder else replace(snapshot, encoding=replace(encoding, encoder=revised)), places


def photo(db: Connection, snapshot: Snapshot, key: int) -> list[ItemRow]:
    """The example behind a photo in the memory; none in a model without items."""
    copies = snapshot.copies.items_with(key)
    return [*items.by_id(db, sorted(each for each in snapshot.encoding.seen if hash_of(each) in copies)[:1]).values()]


def describe(snapshot: Snapshot) -> dict[str, str]:
    encoder = snapshot.encoding.encoder
    if not isinstance(encoder, InspectionEncoder) or not encoder.classes:
        return {}
    return {"good parts": ", ".join(sorted(quoted(snapshot.names[class_id]) for class_id in encoder.classes))}
