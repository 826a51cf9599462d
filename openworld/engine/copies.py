"""What people said of each exact content. It overrules the model, which keeps only a sample of a large class."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from xxhash import xxh3_64_intdigest

from openworld.parts import Part
from openworld.store.items import ItemRow
from openworld.store.log import Label

SHARD_BITS = 4  # a label rewrites one shard, so a sixteenth of the table
CONTENT, CLASS, EVENT, ITEM = range(4)  # a shard's columns, by which its rows are sorted


def hash_of(text: str) -> int:
    return xxh3_64_intdigest(text.encode())


class Ruling(NamedTuple):
    """For each content, the class of its latest label and the share of its labels that agree."""

    contents: np.ndarray
    classes: np.ndarray
    agreement: np.ndarray


class Conflict(NamedTuple):
    """An example with a copy in another class. All but `share` are hashes."""

    item: int
    own: int
    other: int
    share: float  # of its copies that are in the other class


@dataclass(frozen=True, eq=False)
class _Shard:
    part: Part

    @classmethod
    def of(cls, rows: np.ndarray) -> Self:
        order: np.ndarray = np.lexsort(rows.T[::-1])
        return cls(Part({"rows": rows.take(order, axis=0)}))

    @property
    def rows(self) -> np.ndarray:
        return self.part.arrays["rows"]

    @cached_property
    def votes(self) -> tuple[np.ndarray, np.ndarray]:
        """The latest row of each content in each class, and how many there are."""
        ends = _run_ends(self.rows[:, [CONTENT, CLASS]])
        return self.rows[ends], np.diff(ends, prepend=-1)

    @cached_property
    def ruling(self) -> Ruling:
        latest, counts = self.votes
        order = np.lexsort((counts, latest[:, EVENT], latest[:, CONTENT]))  # within one event, the commonest wins
        ends = _run_ends(latest[:, [CONTENT]])
        winners, totals = order[ends], np.diff(counts.cumsum()[ends], prepend=0)
        return Ruling(latest[winners, CONTENT], latest[winners, CLASS], counts[winners] / totals)


def _run_ends(keys: np.ndarray) -> np.ndarray:
    last = np.ones(len(keys), bool)
    last[:-1] = (keys[1:] != keys[:-1]).any(axis=1)
    return np.flatnonzero(last)


_EMPTY = _Shard.of(np.empty((0, 4), np.uint64))


@dataclass(frozen=True, eq=False)
class Copies:
    shards: tuple[_Shard, ...] = (_EMPTY,) * 2**SHARD_BITS

    @property
    def parts(self) -> dict[str, Part]:
        return {f"copies/{number}": shard.part for number, shard in enumerate(self.shards) if len(shard.rows)}

    @classmethod
    def from_parts(cls, parts: Mapping[str, Part]) -> Self:
        found = (parts.get(f"copies/{number}") for number in range(2**SHARD_BITS))
        return cls(tuple(_Shard(part) if part else _EMPTY for part in found))

    def updated(self, examples: Iterable[tuple[ItemRow, Label]], replacing: Collection[str]) -> Self:
        """With these examples, after dropping those of the classes in `replacing`."""
        listed = [(xxh3_64_intdigest(r.content), hash_of(x.class_id), x.event_id, hash_of(r.id)) for r, x in examples]
        added, dropped = np.array(listed, np.uint64).reshape(-1, 4), np.array([*map(hash_of, replacing)], np.uint64)
        homes, shards = added[:, CONTENT] >> (64 - SHARD_BITS), list(self.shards)
        for number in range(len(shards)) if replacing else np.unique(homes).tolist():
            rows = shards[number].rows
            kept, new = rows[~np.isin(rows[:, CLASS], dropped)], added[homes == number]
            if len(new) or len(kept) < len(rows):
                shards[number] = _Shard.of(np.concatenate([kept, new]))
        return type(self)(tuple(shards))

    @cached_property
    def _ruling(self) -> Ruling:
        return Ruling(*map(np.concatenate, zip(*(shard.ruling for shard in self.shards), strict=True)))

    def look_up(self, contents: Sequence[bytes]) -> list[tuple[int, int, float]]:
        """For each content that has been labelled: its place, its class's hash, and the agreement on that."""
        return self.look_up_hashes(map(xxh3_64_intdigest, contents))

    def look_up_hashes(self, contents: Iterable[int]) -> list[tuple[int, int, float]]:
        known, classes, agreement = self._ruling
        if not len(known):
            return []
        asked = np.fromiter(contents, np.uint64)
        rows = known.searchsorted(asked) % len(known)
        places = np.flatnonzero(known[rows] == asked)
        rows = rows[places]
        return list(zip(places.tolist(), classes[rows].tolist(), agreement[rows].tolist(), strict=True))

    def items_with(self, content: int) -> set[int]:
        """The hashes of the examples' ids, for a content's hash."""
        rows = self.shards[content >> (64 - SHARD_BITS)].rows
        return set(rows[rows[:, CONTENT] == content, ITEM].tolist())

    @cached_property
    def conflicts(self) -> list[Conflict]:
        """For each content with several classes, its latest example in each."""
        found = []
        for shard in self.shards:
            latest, counts = shard.votes
            for content in shard.ruling.contents[shard.ruling.agreement < 1]:
                rivals = np.flatnonzero(latest[:, CONTENT] == content).tolist()
                for own in rivals:
                    other = max((rival for rival in rivals if rival != own), key=counts.item)
                    hashes = latest.item(own, ITEM), latest.item(own, CLASS), latest.item(other, CLASS)
                    found.append(Conflict(*hashes, counts.item(other) / (int(counts[rivals].sum()) - 1)))
        return found
