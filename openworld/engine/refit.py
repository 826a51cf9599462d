"""When and how the encoder is fitted again."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from openworld.engine import fitting
from openworld.engine.core import Engine
from openworld.engine.fitting import SCALING_ITEMS
from openworld.engine.snapshot import Snapshot
from openworld.errors import OpenWorldError
from openworld.store import classes, items, log

FIRST_BACKGROUND_REFIT = 200  # examples; with fewer, a network has little to add


def worthwhile(snapshot: Snapshot, examples: int) -> bool:
    """Refitting at each doubling keeps the total cost in proportion to the examples."""
    trains = snapshot.encoding.encoder.learns or snapshot.settings.model != "cap"
    return trains and examples >= 2 * snapshot.encoding.examples


def due(engine: Engine) -> bool:
    with engine.snapshots.reading() as (db, snapshot):
        examples = sum(classes.sizes(db).values())
    return examples >= FIRST_BACKGROUND_REFIT and worthwhile(snapshot, examples)


def refit(engine: Engine) -> None:
    """The network trains outside the learner's lock, so people go on labelling meanwhile."""
    with engine.snapshots.reading() as (db, snapshot):
        examples = fitting.load_examples(db, log.labels_of(db))
    if not examples:
        return
    encoding = fitting.refit_encoding(snapshot.encoding, examples)
    with engine.database.lock("learner"):
        with engine.snapshots.reading() as (db, snapshot):
            examples = fitting.load_examples(db, log.labels_of(db))
            if len(items.by_id(db, [*encoding.seen])) < len(encoding.seen):
                raise OpenWorldError("An example was erased during the refit; refit again.")
        vectors = fitting.encode(encoding, examples)
        with engine.snapshots.publishing(fitting.learn(snapshot.untaught(encoding), examples, vectors)) as db:
            fitting.store_vectors(db, encoding, [example.row for example in examples], vectors)


def scaled_for(engine: Engine, arriving: Iterable[tuple[str, bytes]]) -> Snapshot:
    """The snapshot to ingest these ids and contents with: an untaught world first fits its scales."""
    snapshot = engine.snapshots.current()
    if not _still_scaling(snapshot) or not (first := list(islice(arriving, SCALING_ITEMS))):
        return snapshot
    with engine.database.lock("learner"):
        with engine.snapshots.reading() as (db, snapshot):
            earliest = items.first_contents(db, SCALING_ITEMS)
        if _still_scaling(snapshot):
            for item_id, content in first[: SCALING_ITEMS - len(earliest)]:
                earliest.setdefault(item_id, content)
            engine.snapshots.swap(replace(snapshot, encoding=fitting.fit_encoding(snapshot.encoding, earliest, None)))
        return engine.snapshots.current()


def _still_scaling(snapshot: Snapshot) -> bool:
    encoding = snapshot.encoding
    unsettled = encoding.encoder.learns and len(encoding.seen) < SCALING_ITEMS
    return not encoding.encoder.fitted or (unsettled and not snapshot.ids)
