"""A few neighbouring classes and their kernel, with what routing and calibration need of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from openworld.parts import Part
from openworld.recognition.algebra import squared_distances
from openworld.recognition.cap.detectors import ClassDetector
from openworld.recognition.cap.kernel import Kernel
from openworld.recognition.cap.training_set import Negatives, TrainingSet
from openworld.recognition.router import Means
from openworld.recognition.sample import ClassSample, owners_of, stack

ROUTED_SHARE = 0.97  # of a class's examples lie within its slack
REMOTE = 2.0  # variances; most of a class lies nearer than this to its mean


@dataclass(frozen=True, eq=False)
class Block:
    """`plan` names the classes and the negatives. It changes more often than the kernel, so it is its own part."""

    around: tuple[ClassSample, ...]  # the classes from which the negatives were chosen
    kernel: Kernel
    plan: Part

    @classmethod
    def fit(
        cls,
        members: tuple[ClassSample, ...],
        around: tuple[ClassSample, ...],
        detectors: Mapping[str, ClassDetector],
        before: Block | None,
        revise: bool,
    ) -> Block:
        """`before` had members of the same names, and the same detectors. With `revise`, it need not be exact."""
        if before and (before.members, before.around) == (members, around):
            return before
        data, kernel = TrainingSet.with_hard_negatives(members, around), None
        if before and before.kernel.data.same_solve(data):
            kernel = before.kernel.over(data)
        elif before and revise:
            kernel = before.kernel.revised(data)
        arrays = {f"negatives/{number}": one.rows.astype(np.uint16) for number, one in enumerate(data.negatives)}
        names = {"members": members, "around": around, "negatives": [one.source for one in data.negatives]}
        meta = {kind: [one.name for one in classes] for kind, classes in names.items()}
        plan = Part(arrays | {"slack": _slack(members, around)}, meta)
        return cls(around, kernel or Kernel.fit(data, _by_member(members, detectors)), plan)

    @classmethod
    def from_parts(
        cls, plan: Part, kernel: Part, classes: Mapping[str, ClassSample], detectors: Mapping[str, ClassDetector]
    ) -> Self:
        members, around = (tuple(classes[name] for name in plan.meta[kind]) for kind in ("members", "around"))
        sources = enumerate(plan.meta["negatives"])
        negatives = tuple(Negatives(classes[name], plan.arrays[f"negatives/{number}"]) for number, name in sources)
        return cls(around, Kernel(TrainingSet(members, negatives), _by_member(members, detectors), kernel), plan)

    @property
    def members(self) -> tuple[ClassSample, ...]:
        return self.kernel.data.members

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.plan.meta["members"])

    @cached_property
    def means(self) -> Means:
        means = np.array([one.mean for one in self.members], np.float32)
        return Means(means, self.plan.arrays["slack"], np.array([one.rows.vectors[0] for one in self.members]))

    @cached_property
    def examples(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each of the members' rows: its member, its role, and its weight in calibration."""
        trained = {member: detector.trained for member, detector in self.kernel.detectors.items()}
        weights = [one.calibration_weights(trained.get(member)) for member, one in enumerate(self.members)]
        roles = [one.rows.roles for one in self.members]
        return owners_of([*map(len, self.members)]), np.concatenate(roles), np.concatenate(weights)


def _by_member(members: Sequence[ClassSample], detectors: Mapping[str, ClassDetector]) -> dict[int, ClassDetector]:
    return {member: detectors[one.name] for member, one in enumerate(members) if one.name in detectors}


def _slack(members: Sequence[ClassSample], around: Sequence[ClassSample]) -> np.ndarray:
    """For each member, how much farther than the nearest mean its own mean can be from one of its items."""
    if not around:
        return np.zeros(len(members))
    sizes = np.array([*map(len, members)])
    owners, means = owners_of(sizes), np.stack([one.mean for one in (*members, *around)])
    distances = squared_distances(stack(members) - means[0], means - means[0])
    at = np.arange(len(owners)), owners
    without_itself = (sizes / np.maximum(sizes - 1, 1)) ** 2
    own = distances[at] = distances[at] * without_itself[owners]
    # A row far from all of these means may well be among the examples of some other class.
    remote = REMOTE * float(np.median([one.variance for one in around])) or np.inf
    excesses = np.split(own - distances.min(axis=1, initial=remote), sizes.cumsum()[:-1])
    seen = np.array([np.sort(one).item(int(ROUTED_SHARE * len(one))) for one in excesses])
    # Plus the error of a mean of so few. A lone example has no variance, and is given half the way to the next mean.
    distances[at] = np.inf
    squares = np.where(np.repeat(sizes > 1, sizes), own, distances.min(axis=1) / 2)
    return np.asarray(seen + np.bincount(owners, squares) / sizes**2)
