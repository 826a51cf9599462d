"""A batch of items on its way in, and the receipt that its sender gets."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from typing import Any, Self

import numpy as np

from openworld import fields
from openworld.encoders.base import Codec
from openworld.engine.snapshot import Encoding, Snapshot, without_errors
from openworld.recognition import Verdicts
from openworld.store.items import ItemRow


@dataclass(frozen=True, kw_only=True)
class Receipt(Verdicts):
    """Verdicts on ingested items. A bad item has no label, NaN scores and an entry in `errors`."""

    ids: list[str]
    errors: dict[int, str]  # position in the batch → cause
    metadata: list[Mapping[str, Any] | None]
    model_version: int
    repeats: list[int]  # positions in the batch of items that were stored before

    @classmethod
    def of(cls, rows: Sequence[ItemRow], snapshot: Snapshot, repeats: Sequence[int] = ()) -> Self:
        return cls(
            labels=[row.label for row in rows],
            closest=[row.closest for row in rows],
            novelty=np.array([row.novelty for row in rows], float),
            p_values=np.array([row.p_value for row in rows], float),
            approximate=snapshot.recognizer.approximate,
            confidence=np.array([row.confidence for row in rows], float),
            margins=np.array([row.margin for row in rows], float),
            ids=[row.id for row in rows],
            errors={place: row.error for place, row in enumerate(rows) if row.error is not None},
            metadata=[fields.unpack_metadata(row.metadata) for row in rows],
            model_version=snapshot.version,
            repeats=list(repeats),
        )


@dataclass(frozen=True)
class Arrivals:
    ids: list[str]
    times: list[float]
    metadata: list[bytes | None]
    contents: list[bytes]
    unreadable: frozenset[int]
    errors: dict[int, str]
    vectors: np.ndarray | None = None  # one row for each of `good`, once encoded

    @classmethod
    def check(
        cls,
        codec: Codec,
        items: Any,
        ids: Iterable[Any] | None = None,
        times: Iterable[Any] | None = None,
        metadata: Iterable[Any] | None = None,
    ) -> Self:
        """Raises when the batch as a whole is malformed; a fault in one item goes into `errors`."""
        packed = codec.pack(items)
        count, errors, now = len(packed.contents), dict(packed.errors), time.time()
        given_ids = fields.parse_each(fields.one_per_item(ids, count, "ids"), fields.parse_id, errors)
        given_times = fields.parse_each(fields.one_per_item(times, count, "times"), fields.parse_time, errors)
        records = fields.one_per_item(fields.as_records(metadata), count, "metadata")
        return cls(
            ids=fields.with_new_ids(given_ids),
            times=[now if moment is None else moment for moment in given_times],
            metadata=fields.parse_each(records, fields.pack_metadata, errors),
            contents=packed.contents,
            unreadable=frozenset(packed.errors),
            errors=errors,
        )

    @property
    def good(self) -> list[int]:
        return [place for place in range(len(self.ids)) if place not in self.errors]

    def good_contents(self) -> Iterator[tuple[str, bytes]]:
        """With their ids."""
        for place in self.good:
            yield self.ids[place], self.contents[place]

    def encoded(self, encoding: Encoding) -> Self:
        good = self.good
        if not good or not encoding.encoder.fitted:
            return self
        result = encoding.encoder.encode([self.contents[place] for place in good])
        errors = self.errors | {good[place]: cause for place, cause in result.errors.items()}
        return replace(self, errors=errors, vectors=without_errors(result))

    def verdicts(self, snapshot: Snapshot) -> Verdicts:
        """For the good items."""
        if self.vectors is None or not len(self.vectors):  # no encoder yet, so no class either
            return Verdicts.unknown(len(self.good), snapshot.recognizer.approximate)
        return snapshot.recognize(self.vectors, [self.contents[place] for place in self.good])

    def rows(self, snapshot: Snapshot, verdicts: Verdicts | None, after: int = 0) -> list[ItemRow]:
        """As they would be stored after that position, if all are new. Taught items have no verdicts."""
        count, good, encoding = len(self.ids), self.good, snapshot.encoding

        def spread(values: Sequence[Any]) -> Iterable[Any]:
            """From one for each good item, or none, to one for each item."""
            return values if len(values) == count else map(dict(zip(good, values, strict=False)).get, range(count))

        scores: list[Sequence[Any]] = [()] * 7
        if verdicts is not None:
            numbers = verdicts.novelty, verdicts.p_values, verdicts.confidence, verdicts.margins
            scores = [verdicts.labels, verdicts.closest, *map(np.ndarray.tolist, numbers)]
            scores.append([snapshot.version] * len(good))
        columns = (
            range(after + 1, after + 1 + count),
            self.ids,
            self.times,
            repeat(verdicts is not None),
            [place not in self.unreadable for place in range(count)],
            map(self.errors.get, range(count)),
            *map(spread, scores),
            repeat(encoding.version),
            self.metadata,
            spread(() if self.vectors is None else encoding.to_store(self.vectors)),
            self.contents,
        )
        return list(map(partial(tuple.__new__, ItemRow), zip(*columns, strict=False)))  # `_make` takes twice as long
