"""A class's working set: a bounded sample of its distinct examples that does not depend on their order."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from openworld.parts import Part


class Role(IntEnum):
    """How an example came to be, which decides whether it may calibrate."""

    TYPICAL = 0  # exchangeable with future items, so it calibrates
    PICKED = 1  # chosen by a person or a question, so biased; calibrates only while typical ones are too few
    FITTED = 2  # trained the encoder's network, so it looks more familiar than a fresh item; never calibrates
    INFERRED = 3  # labelled by the model to help a small class; never calibrates


# A solve is cubic in these. Each role has its own quota, so that a flood of one cannot push out a person's corrections.
QUOTAS = {Role.TYPICAL: 2000, Role.PICKED: 500, Role.INFERRED: 100}
TYPICAL_AND_FITTED = 2500  # fitted examples fill what typical ones, which can also calibrate, leave of this
FEW = 25  # a class with fewer examples cannot hold its own against its neighbours unaided
PART_BYTES = 64_000  # one more example rewrites about this much, however large its class


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows are sorted by key, a hash of the vector. Keeping the lowest keys is a uniform sample in any order."""

    name: str
    count: int  # all that were taught, with duplicates and those past the quotas
    keys: np.ndarray
    vectors: np.ndarray
    roles: np.ndarray
    parts: tuple[Part, ...]

    @classmethod
    def gather(cls, name: str, vectors: np.ndarray, roles: np.ndarray, earlier: Examples | None) -> Self:
        count, vectors = len(vectors), vectors + np.float32(0)  # -0.0 and 0.0 must hash alike
        # Zeros at the end are left out, so that a key survives `widened`.
        keys = np.frombuffer(
            b"".join(hashlib.sha256(row.tobytes().rstrip(b"\0")).digest()[:8] for row in vectors), "<u8"
        )
        if earlier:
            count += earlier.count
            keys, roles = np.concatenate([earlier.keys, keys]), np.concatenate([earlier.roles, roles])
            vectors = np.concatenate([earlier.vectors, vectors])
        kept = _within_quotas(keys, roles)
        keys, vectors, roles = keys[kept], vectors[kept], roles[kept]
        parts = _split({"name": name, "count": count}, keys, vectors, roles, earlier.parts if earlier else ())
        return cls(name, count, keys, vectors, roles, parts)

    @classmethod
    def from_parts(cls, parts: Sequence[Part]) -> Self:
        keys, vectors, roles = (
            np.concatenate([part.arrays[field] for part in parts]) for field in ("keys", "vectors", "roles")
        )
        return cls(parts[0].meta["name"], parts[0].meta["count"], keys, vectors, roles, tuple(parts))

    def widened(self, extra: int) -> Self:
        vectors = np.pad(self.vectors, ((0, 0), (0, extra)))
        return replace(self, vectors=vectors, parts=_split(self.parts[0].meta, self.keys, vectors, self.roles, ()))

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def mean(self) -> np.ndarray:
        return np.asarray(self.vectors.mean(axis=0, dtype=np.float64))

    @cached_property
    def spread(self) -> float:
        """The mean squared distance to the mean."""
        return float(self.vectors.var(axis=0, dtype=np.float64).sum())

    def training_rows(self) -> np.ndarray:
        """Half of the rows, to train something that the other half calibrates; those that cannot calibrate go first."""
        return np.argsort(self.roles == Role.TYPICAL, kind="stable")[: len(self) // 2]

    def stands_for(self, unseen: np.ndarray) -> np.ndarray:
        """How many of the class's examples each row represents in calibration, when only `unseen` rows may."""
        typical = self.roles == Role.TYPICAL
        count = float(typical.sum())
        if count == QUOTAS[Role.TYPICAL]:  # keys are uniform, so the highest one kept tells what share was kept
            count /= float(self.keys[typical][-1]) / 2**64
        weights = np.where(typical, count / max(1, (typical & unseen).sum()), self.roles == Role.PICKED)
        return np.asarray(weights * unseen * (len(self) > 1))  # left out, a lone example is an unknown


def stack(classes: Sequence[Examples]) -> np.ndarray:
    return np.concatenate([one.vectors for one in classes])


def owners_of(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    """The class number of each row, for classes of these sizes laid end to end."""
    return np.repeat(np.arange(len(sizes)), sizes)


def _within_quotas(keys: np.ndarray, roles: np.ndarray) -> np.ndarray:
    """Copies count once: a twin left in would flatter a left-out example, and raise the false alarm rate."""
    order = np.lexsort((-roles.astype(int), keys))  # of two roles for one vector, the one that calibrates less
    distinct = order[np.unique(keys[order], return_index=True)[1]]
    kept = np.ones(len(distinct), bool)
    typical = min(int((roles[distinct] == Role.TYPICAL).sum()), QUOTAS[Role.TYPICAL])
    for role, quota in (QUOTAS | {Role.FITTED: TYPICAL_AND_FITTED - typical}).items():
        kept[np.flatnonzero(roles[distinct] == role)[quota:]] = False
    return np.asarray(distinct[kept])


def _split(
    meta: Mapping[str, object], keys: np.ndarray, vectors: np.ndarray, roles: np.ndarray, earlier: Sequence[Part]
) -> tuple[Part, ...]:
    """Cut where a key's own low bits say so, which keeps the other cuts in place when a row comes or goes."""
    rows_per_part = max(1, PART_BYTES // vectors[0].nbytes)
    cuts = [0, *(np.flatnonzero(keys[1:] % rows_per_part == 0) + 1), len(keys)]
    known = {part.arrays["keys"].tobytes() + part.arrays["roles"].tobytes(): part for part in earlier[1:]}
    parts: list[Part] = []
    for rows in map(slice, cuts[:-1], cuts[1:], strict=True):
        same = known.get(keys[rows].tobytes() + roles[rows].tobytes()) if parts else None
        arrays = {"keys": keys[rows], "vectors": vectors[rows], "roles": roles[rows]}
        parts.append(same or Part({field: array.copy() for field, array in arrays.items()}, {} if parts else meta))
    return tuple(parts)
