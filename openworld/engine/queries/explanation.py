"""Why an item got its verdict."""

from typing import Any

import numpy as np

from openworld.encoders.packing import is_data_frame
from openworld.engine import good_parts
from openworld.engine.arrivals import Arrivals
from openworld.engine.core import Engine
from openworld.engine.lookup import rows_by_id
from openworld.engine.queries.items import describe, verdict_at
from openworld.errors import OpenWorldError
from openworld.records import Explanation
from openworld.store import items
from openworld.store.items import ItemRow

TOP_CLASSES = 5
NEAREST_EXAMPLES = 5


def of_item(engine: Engine, item: Any) -> Explanation:
    if engine.kind == "table" and hasattr(item, "to_frame"):  # a row of a DataFrame
        item = item.to_dict()
    batch = item if is_data_frame(item) else [item]
    snapshot = engine.snapshots.current()
    rows = Arrivals.check(snapshot.codec, batch).rows(snapshot, None)
    if len(rows) != 1:
        raise OpenWorldError(f"Explain one item at a time, not {len(rows)}.")
    return _explain(engine, rows[0])


def of_stored(engine: Engine, item_id: str) -> Explanation:
    with engine.database.read() as db:
        row = rows_by_id(db, [item_id])[0]
    return _explain(engine, row)


def _explain(engine: Engine, row: ItemRow) -> Explanation:
    view = engine.discoverer.catch_up()
    snapshot, examples = view.snapshot, view.state.examples
    encoded = snapshot.encoding.vectors_of([row]) if row.error is None and snapshot.encoding.encoder.fitted else None
    if cause := row.error or (encoded and encoded.errors.get(0)):
        raise OpenWorldError(f"A bad item has no verdict to explain: {cause}")
    query = encoded.vectors if encoded else np.zeros((1, 1), np.float32)
    near = examples.positions[examples.space.nearest(query, NEAREST_EXAMPLES + 1)[1][0]]
    located = snapshot.encoding.encoder.locate(row.content)
    with engine.snapshots.reading() as (db, latest):
        references = describe(db, latest, good_parts.photo(db, snapshot, located.good)) if located else []
        neighbours = items.at(db, near[near != row.position][:NEAREST_EXAMPLES].tolist())
        described = describe(db, latest, neighbours)
    contents = [neighbour.content for neighbour in neighbours]
    return Explanation(
        content=snapshot.codec.unpack(row.content),
        verdict=verdict_at(snapshot.named(snapshot.recognize(query, [row.content])), 0, snapshot.version),
        scores={
            snapshot.names[key]: score for key, score in snapshot.recognizer.top_classes(query, TOP_CLASSES)[0].items()
        },
        nearest=described,
        unusual_columns=snapshot.encoding.encoder.unusual(row.content, contents) if contents else {},
        heatmap=located.heatmap if located else None,
        reference=next(iter(references), None),
    )
