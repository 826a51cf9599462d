"""The open-world loop [F, φ, ν, L, I] of Bendale and Boult, on one page.

φ  one compact abating probability model per class      recognition/
ν  novelty: a conformal p-value of max φ                recognition/
F  the best class, or unknown when ν says so            `recognize`, `ingest`
L  a person naming what discovery has grouped           `discover`, `label`
I  new class models from those names                    `teach`, `label`
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from openworld.encoders import codec_for
from openworld.engine.discover.outlook import Outlook
from openworld.engine.discover.watcher import Watcher
from openworld.engine.ingest import admission
from openworld.engine.ingest.arrivals import Arrivals, Receipt
from openworld.engine.learn import edits, teaching
from openworld.engine.learn.learner import Learner
from openworld.engine.snapshots.fitting import fit_encoding
from openworld.engine.snapshots.keeper import Keeper
from openworld.errors import OpenWorldError
from openworld.fields import raise_first
from openworld.recognition import Verdicts
from openworld.store import head
from openworld.store.database import Database


class Loop:
    def __init__(self, database: Database) -> None:
        with database.read() as db:
            self.settings = head.settings(db)
        self.database = database
        self.codec = codec_for(self.settings.kind)
        self.keeper = Keeper(database, self.settings)
        self.watcher = Watcher(database, self.keeper, self.codec)
        self.learner = Learner(database, self.keeper, self.watcher)

    def encode(self, items: Any) -> np.ndarray:
        arrivals, encoding = Arrivals.check(self.codec, items), self.keeper.current().encoding
        raise_first(arrivals.errors)
        if arrivals.ids and not encoding.encoder.fitted:
            if encoding.encoder.learns:
                raise OpenWorldError("This world's encoder learns from its data; teach or ingest some items first.")
            encoding = fit_encoding(encoding, dict(arrivals.good_contents()), None)
        arrivals = arrivals.encoded(encoding)
        raise_first(arrivals.errors)
        return np.empty((0, 0), np.float32) if arrivals.vectors is None else np.array(arrivals.vectors)

    def recognize(self, items: Any) -> Verdicts:
        """F, from φ and ν."""
        snapshot = self.keeper.current()
        arrivals = Arrivals.check(self.codec, items).encoded(snapshot.encoding)
        raise_first(arrivals.errors)
        return arrivals.verdicts(snapshot)

    def preview(self, items: Any) -> Receipt:
        """F, reporting bad items as `ingest` does."""
        snapshot = self.keeper.current()
        arrivals = Arrivals.check(self.codec, items).encoded(snapshot.encoding)
        rows = arrivals.rows(snapshot, arrivals.verdicts(snapshot))
        return Receipt.of([row._replace(id=str(place)) for place, row in enumerate(rows)], snapshot)

    def ingest(self, items: Any, *fields: Iterable[Any] | None) -> Receipt:
        """F on a stream: each item is stored with its verdict, and discovery takes it from there."""
        arrivals = Arrivals.check(self.codec, items, *fields)
        snapshot = self.keeper.for_arrivals(arrivals.good_contents())
        arrivals = arrivals.encoded(snapshot.encoding)
        rows = arrivals.rows(snapshot, arrivals.verdicts(snapshot))
        with self.database.write() as db:
            kept = admission.keep(db, rows)
            now = head.read(db)
        self.watcher.keep_up(now)
        return Receipt.of(admission.answered(rows, kept), snapshot, kept.repeats)

    def discover(self) -> Outlook:
        """Groups the unknowns that have come since the last call, and raises the alerts that are due."""
        return self.watcher.catch_up()

    def label(self, item_ids: Iterable[Any], name: Any, by: str | None, expected: Mapping[Any, Any] | None) -> int:
        """L, then I: a person names stored items, and the model learns them before this returns."""
        return self.learner.apply(by, lambda desk: edits.label(desk, item_ids, name, expected))

    def teach(
        self, items: Any, labels: Iterable[Any], ids: Iterable[Any] | None, metadata: Any, by: str | None
    ) -> list[str]:
        """I, from items that come with their labels."""
        return teaching.teach(self.learner, Arrivals.check(self.codec, items, ids, metadata=metadata), labels, by)
