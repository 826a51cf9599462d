"""The open-world loop [F, φ, ν, L, I] of Bendale and Boult, on one page.

φ  one compact abating probability model f_i per class          recognition/cap/kernel.py
ν  a conformal p-value of the best f_i's doubt and distance     recognition/cap/nonconformity.py, calibration.py
F  the best class, or unknown when ν says so                    `recognize`, `ingest`
L  a person naming what discovery has grouped                   `discover`, `label`
I  new class models from those names                            `teach`, `label`
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from openworld.engine import admission, edits, events, first_lines, fitting, refit, teaching
from openworld.engine.arrivals import Arrivals, Receipt
from openworld.engine.core import Engine
from openworld.engine.discover.view import DiscoveryView
from openworld.engine.snapshot import Snapshot
from openworld.errors import OpenWorldError
from openworld.fields import raise_first
from openworld.recognition import Verdicts
from openworld.store import head, items


def encode(engine: Engine, batch: Any) -> np.ndarray:
    snapshot = engine.snapshots.current()
    arrivals, encoding = Arrivals.check(snapshot.codec, batch), snapshot.encoding
    raise_first(arrivals.errors)
    if arrivals.ids and not encoding.encoder.fitted:
        if encoding.encoder.learns:
            raise OpenWorldError("This world's encoder learns from its data; teach or ingest some items first.")
        encoding = fitting.fit_encoding(encoding, dict(arrivals.good_contents()), None)
    arrivals = arrivals.encoded(encoding)
    raise_first(arrivals.errors)
    return np.empty((0, 0), np.float32) if arrivals.vectors is None else np.array(arrivals.vectors)


def recognize(engine: Engine, batch: Any) -> Verdicts:
    """F, from φ and ν."""
    snapshot = engine.snapshots.current()
    arrivals = Arrivals.check(snapshot.codec, batch).encoded(snapshot.encoding)
    raise_first(arrivals.errors)
    return snapshot.named(arrivals.verdicts(snapshot))


def preview(engine: Engine, batch: Any) -> Receipt:
    """F, reporting bad items as `ingest` does."""
    snapshot = engine.snapshots.current()
    arrivals = Arrivals.check(snapshot.codec, batch).encoded(snapshot.encoding)
    rows = arrivals.rows(snapshot, arrivals.verdicts(snapshot))
    return snapshot.named(replace(Receipt.of(rows, snapshot), ids=[*map(str, range(len(rows)))]))


def ingest(engine: Engine, batch: Any, *fields: Iterable[Any] | None) -> Receipt:
    """F on a stream: each item is stored with its verdict, and discovery takes it from there."""
    snapshot = engine.snapshots.current()
    arrivals = Arrivals.check(snapshot.codec, batch, *fields)
    if engine.kind == "log":
        return first_lines.ingest(engine, snapshot, arrivals, _store)
    return _store(engine, refit.scaled_for(engine, snapshot, arrivals.good_contents()), arrivals)


def _store(engine: Engine, snapshot: Snapshot, arrivals: Arrivals) -> Receipt:
    arrivals = arrivals.encoded(snapshot.encoding)
    verdicts = arrivals.verdicts(snapshot)
    with engine.database.write() as db:
        now = head.read(db)
        rows = arrivals.rows(snapshot, verdicts, now.last_position)
        admitted = admission.admit(db, now, rows, snapshot.codec)
        now = items.add(db, admitted.new, now)
    engine.discoverer.keep_up(now)
    receipt = Receipt.of(admission.answered(rows, admitted), snapshot, admitted.repeats)
    newer = admitted.repeats and now.model_version != snapshot.version  # a stored verdict may be of a newer class
    return (engine.snapshots.current() if newer else snapshot).named(receipt)


def discover(engine: Engine) -> DiscoveryView:
    """Groups the unknowns that have come since the last call, and raises the alerts that are due."""
    return engine.discoverer.catch_up()


def label(
    engine: Engine,
    item_ids: Iterable[Any],
    names: Any,
    by: str | None,
    expected: Mapping[Any, Any] | None,
    left_out: Iterable[Any],
) -> int:
    """L, then I: a person names stored items, and the model learns them before this returns."""
    return events.apply(engine, by, edits.label, item_ids, names, expected, left_out)


def teach(
    engine: Engine, batch: Any, labels: Iterable[Any], ids: Iterable[Any] | None, metadata: Any, by: str | None
) -> list[str]:
    """I, from items that come with their labels."""
    arrivals = Arrivals.check(engine.snapshots.current().codec, batch, ids, metadata=metadata)
    teaching.teach(engine, arrivals, labels, by)
    return arrivals.ids
