"""A few neighbouring classes, the outsiders that they borrow, and the kernel that is solved over both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from openworld.parts import Part
from openworld.recognition.algebra import squared_distances, squared_norms
from openworld.recognition.examples import FEW, Examples, owners_of, stack
from openworld.recognition.experts import Expert
from openworld.recognition.kernel import Claims, Kernel, Loan
from openworld.recognition.router import Group
from openworld.recognition.trials import Trials

# Outsiders fill a block up to this many rows. A larger one takes as many as it has rows of its own, up to a limit.
FULL_ROWS, MOST_OUTSIDERS = 700, 700
ROUTED_SHARE = 0.97  # of a class's examples lie within its detour
REMOTE = 2.0  # spreads; most of a class lies nearer than this to its mean


@dataclass(frozen=True, eq=False)
class Block:
    """`plan` names the classes and the borrowed rows. It changes more often than the kernel, so it is its own part."""

    members: tuple[Examples, ...]
    lenders: tuple[Examples, ...]
    kernel: Kernel
    plan: Part

    @classmethod
    def fit(
        cls,
        members: tuple[Examples, ...],
        lenders: tuple[Examples, ...],
        experts: Mapping[int, Expert],
        before: Block | None,
    ) -> Block:
        """`before` had the same members and experts. Its solve is kept if the same rows are borrowed."""
        if before and before.lenders == lenders:
            return before
        loans = _borrow(members, lenders)
        if before and _terms(before.kernel.loans) == _terms(loans):
            kernel = Kernel(members, loans, experts, before.kernel.part)
        else:
            kernel = Kernel.fit(members, loans, experts)
        arrays = {f"loan/{number}": loan.rows.astype(np.uint16) for number, loan in enumerate(loans)}
        names = {"members": members, "lenders": lenders, "loans": [loan.lender for loan in loans]}
        meta = {kind: [one.name for one in classes] for kind, classes in names.items()}
        return cls(members, lenders, kernel, Part(arrays | {"detours": _detours(members, lenders)}, meta))

    @classmethod
    def from_parts(
        cls, plan: Part, kernel: Part, classes: Mapping[str, Examples], experts: Mapping[str, Expert]
    ) -> Self:
        members, lenders = (tuple(classes[name] for name in plan.meta[kind]) for kind in ("members", "lenders"))
        loans = tuple(Loan(classes[name], plan.arrays[f"loan/{i}"]) for i, name in enumerate(plan.meta["loans"]))
        return cls(members, lenders, Kernel(members, loans, experts_of(members, experts), kernel), plan)

    @cached_property
    def group(self) -> Group:
        means = np.array([one.mean for one in self.members], np.float32)
        return Group(means, self.plan.arrays["detours"], np.array([one.vectors[0] for one in self.members]))

    @cached_property
    def trials(self) -> tuple[Trials, Trials]:
        """Of the members' rows, and of the borrowed rows that a member might claim."""
        arrays = self.kernel.part.arrays
        keys = [*(one.keys for one in self.members), *(lender.keys[rows] for lender, rows in self.kernel.loans)]
        own, tried = sum(map(len, self.members)), np.concatenate(keys)[arrays["rows"]]
        at_home, abroad = (
            Trials(tried[rows], Claims(*(arrays[name][rows] for name in Claims._fields)))
            for rows in (slice(own), slice(own, None))
        )
        return at_home, abroad

    @cached_property
    def standing(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each of the members' rows: its member, its role, and its weight in calibration."""
        weights = [
            one.stands_for(~np.isin(one.keys, expert.trained) if expert else np.ones(len(one), bool))
            for one, expert in zip(self.members, map(self.kernel.experts.get, range(len(self.members))), strict=True)
        ]
        roles = np.concatenate([one.roles for one in self.members])
        return owners_of([*map(len, self.members)]), roles, np.concatenate(weights)


def experts_of(members: Sequence[Examples], experts: Mapping[str, Expert]) -> dict[int, Expert]:
    return {member: experts[one.name] for member, one in enumerate(members) if one.name in experts}


def _borrow(members: Sequence[Examples], lenders: Sequence[Examples]) -> tuple[Loan, ...]:
    """The lenders' rows that a member's mean claims most. Items like them are routed here, and must be sent on."""
    if not lenders:
        return ()
    own, means = sum(map(len, members)), np.stack([one.mean for one in members])
    wanted = max(FULL_ROWS - own, min(own, MOST_OUTSIDERS))
    sizes = np.array([*map(len, lenders)])
    chosen = np.ones(sizes.sum(), bool)
    if len(chosen) > wanted:
        margins = np.concatenate([_margins(lender, means) for lender in lenders])
        # A small class goes first: this block must be able to say that an item belongs there.
        chosen[np.lexsort((margins, np.repeat(sizes >= FEW, sizes)))[wanted:]] = False
    rows = map(np.flatnonzero, np.split(chosen, sizes.cumsum()[:-1]))
    return tuple(loan for loan in map(Loan, lenders, rows, strict=True) if len(loan.rows))


def _margins(lender: Examples, means: np.ndarray) -> np.ndarray:
    """How much nearer each row is to its own mean than to the nearest of these, in squared distance."""
    ways = means - lender.mean
    return np.asarray((squared_norms(ways) - 2 * (lender.vectors - lender.mean) @ ways.T).min(axis=1))


def _terms(loans: Sequence[Loan]) -> list[tuple[str, int, bytes]]:
    """All that a solve takes from its loans."""
    return [(lender.name, min(len(lender), 2 * FEW), lender.keys[rows].tobytes()) for lender, rows in loans]


def _detours(members: Sequence[Examples], lenders: Sequence[Examples]) -> np.ndarray:
    """For each member, how much farther than the nearest mean its own mean can be from one of its items."""
    sizes = np.array([*map(len, members)])
    owners = owners_of(sizes)
    if not lenders:
        return np.zeros(len(members))
    means = np.stack([one.mean for one in (*members, *lenders)])
    distances = squared_distances(stack(members) - means[0], means - means[0])
    rows = np.arange(len(owners))
    distances[rows, owners] *= (sizes / np.maximum(sizes - 1, 1))[owners] ** 2  # to the mean without that row
    own = distances[rows, owners]
    # A row far from all of these means may well be among the examples of some other class.
    remote = REMOTE * np.median([one.spread for one in lenders]) or np.inf
    detours = np.split(own - np.minimum(distances.min(axis=1), remote), sizes.cumsum()[:-1])
    seen = np.array([np.sort(one)[int(ROUTED_SHARE * len(one))] for one in detours])
    # Plus the error of a mean of so few. A lone example has no spread, and is given half the way to the next mean.
    distances[rows, owners] = np.inf
    spreads = np.bincount(owners, np.where(sizes[owners] > 1, own, distances.min(axis=1) / 2)) / sizes
    return np.asarray(seen + spreads / sizes)
