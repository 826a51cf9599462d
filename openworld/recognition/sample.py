"""What the model keeps of a class: a bounded sample of its distinct examples that does not depend on their order."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from openworld.parts import Part


class Role(IntEnum):
    """How an example came to be, which decides whether it may calibrate."""

    TYPICAL = 0  # exchangeable with future items, so it calibrates
    PICKED = 1  # chosen by a person or a question, so biased; calibrates only while typical ones are too few
    FITTED = 2  # trained the encoder's network, so it looks more familiar than a fresh item; never calibrates
    INFERRED = 3  # labelled by the model to help a small class; never calibrates
    CORRECTED = 4  # picked, and its verdict was wrong or unknown


# A solve is cubic in these. Each role has its own quota, so that a flood of one cannot push out a person's corrections.
# Fitted examples also fill what typical ones leave of theirs.
QUOTAS = {Role.TYPICAL: 2000, Role.PICKED: 500, Role.FITTED: 500, Role.INFERRED: 100, Role.CORRECTED: 500}
LATEST = 250  # examples are kept beside the quotas, which sample all times alike so that no season is lost
FEW = 25  # a class with fewer examples cannot hold its own against its neighbours unaided
PART_BYTES = 64_000  # one more example rewrites about this much, however large its class


class Rows(NamedTuple):
    keys: np.ndarray  # a hash of each vector
    vectors: np.ndarray
    roles: np.ndarray
    times: np.ndarray  # when each was labelled; 0 for no time

    def take(self, rows: np.ndarray | slice) -> Rows:
        return Rows(*(column[rows] for column in self))

    @staticmethod
    def joined(pieces: Sequence[Rows]) -> Rows:
        return Rows(*map(np.concatenate, zip(*pieces, strict=True)))


@dataclass(frozen=True, eq=False)
class ClassSample:
    """Rows are sorted by key. Keeping the lowest keys is a uniform sample, in whatever order the examples came."""

    name: str
    count: int  # all that were taught, with duplicates and those past the quotas
    rows: Rows
    parts: tuple[Part, ...]

    @classmethod
    def gather(
        cls, name: str, vectors: np.ndarray, roles: np.ndarray, times: np.ndarray, earlier: ClassSample | None
    ) -> Self:
        count, vectors = len(vectors), vectors + np.float32(0)  # -0.0 and 0.0 must hash alike
        # Zeros at the end are left out, so that a key survives `widened`.
        digests = b"".join(hashlib.sha256(row.tobytes().rstrip(b"\0")).digest()[:8] for row in vectors)
        rows = Rows(np.frombuffer(digests, "<u8"), vectors, roles, times)
        if earlier:
            count, rows = count + earlier.count, Rows.joined([earlier.rows, rows])
        rows = rows.take(_within_quotas(rows))
        return cls(name, count, rows, _split({"name": name, "count": count}, rows, earlier.parts if earlier else ()))

    @classmethod
    def from_parts(cls, parts: Sequence[Part]) -> Self:
        rows = Rows.joined([Rows(**part.arrays) for part in parts])
        return cls(parts[0].meta["name"], parts[0].meta["count"], rows, tuple(parts))

    def widened(self, extra: int) -> Self:
        rows = self.rows._replace(vectors=np.pad(self.rows.vectors, ((0, 0), (0, extra))))
        return replace(self, rows=rows, parts=_split(self.parts[0].meta, rows, ()))

    def __len__(self) -> int:
        return len(self.rows.keys)

    @property
    def rough_size(self) -> int:
        """Exact for a small class. A large one's seldom changes, so nor do the solves that depend on it."""
        return len(self) if len(self) < 2 * FEW else 1 << len(self).bit_length() - 1

    @cached_property
    def mean(self) -> np.ndarray:
        return np.asarray(self.rows.vectors.mean(axis=0, dtype=np.float64))

    @cached_property
    def variance(self) -> float:
        """The mean squared distance to the mean."""
        offsets = self.rows.vectors - self.mean
        return float(np.vdot(offsets, offsets)) / len(self)

    def training_rows(self) -> np.ndarray:
        """Half of the rows, to train something that the other half calibrates; those that cannot calibrate go first."""
        return np.argsort(self.rows.roles == Role.TYPICAL, kind="stable")[: len(self) // 2]

    def calibration_weights(self, trained: np.ndarray | None = None) -> np.ndarray:
        """How many of the class's examples each row stands for. Rows whose keys `trained` something stand for none."""
        keys, roles, quota = self.rows.keys, self.rows.roles, QUOTAS[Role.TYPICAL]
        unseen = np.ones(len(self), bool) if trained is None else ~np.isin(keys, trained)
        typical = np.flatnonzero(roles == Role.TYPICAL)[:quota]
        # Keys are uniform, so the highest one kept tells what share was kept.
        count = quota * 2**64 / keys.item(typical.item(-1)) if len(typical) == quota else len(typical)
        weights = ((roles == Role.PICKED) | (roles == Role.CORRECTED)).astype(float)
        weights[typical] = count / max(1, int(unseen[typical].sum()))
        return np.asarray(weights * unseen * (len(self) > 1))  # left out, a lone example is an unknown


def stack(classes: Sequence[ClassSample]) -> np.ndarray:
    return np.concatenate([one.rows.vectors for one in classes])


def owners_of(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    """The class number of each row, for classes of these sizes laid end to end."""
    return np.repeat(np.arange(len(sizes)), sizes)


def _within_quotas(rows: Rows) -> np.ndarray:
    """Copies count once: a twin left in would flatter a left-out example, and raise the false alarm rate."""
    order = np.lexsort((-rows.roles.astype(int), -rows.times, rows.keys))  # the later, or the one that calibrates less
    _, firsts = np.unique(rows.keys[order], return_index=True)
    distinct = order[firsts]
    roles, times = rows.roles[distinct], rows.times[distinct]
    spare = max(0, QUOTAS[Role.TYPICAL] - int(np.count_nonzero(roles == Role.TYPICAL)))
    kept = np.ones(len(distinct), bool)
    for role, quota in QUOTAS.items():
        holders = np.flatnonzero(roles == role)
        kept[holders[quota + spare * (role == Role.FITTED) :]] = False
    latest = np.argsort(-times, kind="stable")[:LATEST]
    kept[latest] |= times[latest] != 0
    return np.asarray(distinct[kept])


def _split(meta: Mapping[str, object], rows: Rows, earlier: Sequence[Part]) -> tuple[Part, ...]:
    """Cut where a key's own low bits say so, which keeps the other cuts in place when a row comes or goes."""

    def identity(piece: Rows) -> bytes:
        return b"".join([piece.keys.tobytes(), piece.roles.tobytes(), piece.times.tobytes()])

    rows_per_part = max(1, PART_BYTES // rows.vectors[0].nbytes)
    cuts = (np.flatnonzero(rows.keys[1:] % rows_per_part == 0) + 1).tolist()
    known = {identity(Rows(**part.arrays)): part for part in earlier[1:]}
    parts: list[Part] = []
    for start, end in zip([0, *cuts], [*cuts, None], strict=True):
        piece = rows.take(slice(start, end))
        same = known.get(identity(piece)) if parts else None
        parts.append(same or Part({name: a.copy() for name, a in piece._asdict().items()}, {} if parts else meta))
    return tuple(parts)
