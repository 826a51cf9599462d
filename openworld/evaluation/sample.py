"""The items that an evaluation works on: drawn from any number of records, checked, and encoded once."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import numpy as np

from openworld.encoders import codec_for, create_encoder
from openworld.errors import BadItem, OpenWorldError
from openworld.readers import Record
from openworld.readers.spelling import class_spellings
from openworld.wording import counted

MAX_ITEMS = 12_000  # gives shares to within a point or two, in about a minute
MAX_IMAGES = 3_000  # a photo costs twenty times as much to encode as a sentence
CLASS_FLOOR = 100  # items of each class that a draw keeps, so that rare classes survive it
MANY_COPIES = 0.05  # from this share on, copies move the figures by more than chance does
_DRAW_CHUNK = 10_000  # records held at a time, beside those drawn
_ENCODE_CHUNK = 256  # items between reports of progress

Columns = Mapping[str, str] | Sequence[str] | None
# Entered with the name of each stage, whose work may then report the share that is done and the items so far.
Advance = Callable[[float, int], None]
Progress = Callable[[str], AbstractContextManager[Advance]]


def no_progress(doing: str) -> AbstractContextManager[Advance]:
    return nullcontext(lambda share, items: None)


@dataclass(frozen=True)
class Choices:
    """Those of `World.create`, and how to draw."""

    kind: str
    encoder: str | None = None
    model: str = "cap"
    columns: Columns = None
    false_alarm_rate: float = 0.05
    max_items: int | None = None
    seed: int = 0
    in_order: bool = False  # also replay the items in their own order; implied where they have times


@dataclass(frozen=True)
class Sample:
    choices: Choices
    labels: np.ndarray
    vectors: np.ndarray  # from the encoder as it is without labels
    items: list[Any] | None  # None where a world of their vectors is the same, which spares encoding them again
    places: list[str]
    times: list[datetime | None]
    order: np.ndarray  # the rows by time, or else as they came
    labelled: int  # records that had a label, drawn or not
    is_partial: bool  # whether the limit left some of them out
    notes: list[str]

    def take(self, rows: np.ndarray) -> Any:
        return self.vectors[rows] if self.items is None else [self.items[row] for row in rows]


def draw_sample(records: Iterable[Record], choices: Choices, progress: Progress = no_progress) -> Sample:
    """A record that is unreadable or has no label is left out, and a note says so."""
    codec, encoder = codec_for(choices.kind), create_encoder(choices.kind, choices.encoder, choices.columns)
    limit = choices.max_items or (MAX_IMAGES if choices.kind == "image" else MAX_ITEMS)
    faults = _Faults()
    with progress("Reading"):
        numbered = (Record(one.item, one.label, str(at), one.time, None, one.place) for at, one in enumerate(records))
        drawn, labelled = _draw(filter(faults.passes, numbered), limit, np.random.default_rng(choices.seed))
    notes = []
    if is_partial := len(drawn) < labelled:
        notes.append(f"A random {len(drawn):,} of the {labelled:,} items were used, with extra weight on rare classes.")

    with progress("Encoding") as advance:
        packed = codec.pack([record.item for record in drawn])
        contents = [content for row, content in enumerate(packed.contents) if row not in packed.errors]
        drawn = faults.without(drawn, packed.errors)
        encoder = encoder.fit(contents, None)[0]
        chunks, errors = [], dict[int, str]()
        for start in range(0, len(contents), _ENCODE_CHUNK):
            advance(start / len(contents), start)
            encoded = encoder.encode(contents[start : start + _ENCODE_CHUNK])
            chunks.append(np.delete(encoded.vectors, list(encoded.errors), axis=0))
            errors |= {start + row: cause for row, cause in encoded.errors.items()}
        drawn = faults.without(drawn, errors)

    if faults.count:
        notes.append(f"Left out: {counted(faults.count, 'bad or unlabelled item')}. The first is {faults.first}")
    if (copies := 1 - len(set(contents)) / len(contents)) >= MANY_COPIES:
        notes.append(
            f"{copies:.0%} of the items are exact copies of others. "
            "Unless your stream repeats itself as much, the figures are too good."
        )
    if joined := class_spellings([str(record.label) for record in drawn], {}):
        notes.append(f"Read as another spelling of the same class: {counted(len(joined), 'label')}.")
    labels = np.array([joined.get(str(record.label), record.label) for record in drawn], object)
    times = [None if record.time is None else datetime.fromtimestamp(record.time, UTC) for record in drawn]
    timed = all(times)
    order = np.lexsort(np.array([(int(str(one.id)), one.time if timed else 0) for one in drawn]).T)
    items = (
        [record.item for record in drawn]
        if (encoder.learns and not encoder.pretrained) or choices.kind == "log"
        else None
    )
    places = [record.place for record in drawn]
    return Sample(choices, labels, np.concatenate(chunks), items, places, times, order, labelled, is_partial, notes)


class _Faults:
    """Counts the records that are left out, and remembers why the first was."""

    def __init__(self) -> None:
        self.count, self.first = 0, ""

    def passes(self, record: Record) -> bool:
        if isinstance(record.item, BadItem) or record.label is None:
            self._add(record, record.item.reason if isinstance(record.item, BadItem) else "no label")
            return False
        return True

    def without(self, records: list[Record], errors: Mapping[int, str]) -> list[Record]:
        for row in sorted(errors):
            self._add(records[row], errors[row])
        if len(errors) == len(records):
            raise OpenWorldError(f"There is no usable item to evaluate. {self.first}".strip())
        return [record for row, record in enumerate(records) if row not in errors]

    def _add(self, record: Record, reason: str) -> None:
        if not self.count:
            self.first = f"{record.place}: {reason.rstrip('.')}."
        self.count += 1


def _draw(records: Iterable[Record], limit: int, rng: np.random.Generator) -> tuple[list[Record], int]:
    """At most `limit` records, and how many there were. One pass, in memory that does not grow with the file.

    Each record gets a random key. Every class's lowest keys are drawn first, and the lowest of the others fill up.
    """
    records, held, count = iter(records), list[tuple[float, Record]](), 0
    favoured: list[bool] = []
    while chunk := list(islice(records, max(limit, _DRAW_CHUNK))):
        count += len(chunk)
        held = sorted([*held, *zip(rng.random(len(chunk)).tolist(), chunk, strict=True)], key=lambda pair: pair[0])
        floor = min(CLASS_FLOOR, limit // (2 * len({record.label for _, record in held})))
        kept, favoured, seen = [], [], Counter[str | None]()
        for rank, (key, record) in enumerate(held):
            seen[record.label] += 1
            if rank < limit or seen[record.label] <= floor:
                kept.append((key, record))
                favoured.append(seen[record.label] <= floor)
        held = kept
    chosen = np.argsort(np.logical_not(favoured), kind="stable")[:limit]
    return [held[at][1] for at in np.sort(chosen)], count
