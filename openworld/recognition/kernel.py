"""The CAP models of one block's classes: kernel ridge regression on one-hot targets, under an abating bound.

With d_i the distance from x to class i's nearest example, and s the block's scale:

    g_i(x) = clip(Σ_j A_ji exp(−γ ‖x − x_j‖² / s), floor, 1),  A = (K + λI)⁻¹ Y
    f_i(x) = g_i(x) exp(−α d_i² / s) while d_i ≤ τ_i, and 0 beyond

A block's best class has the highest f_i, that is the lowest cost −log f_i. A block of wide classes has a large s and
would flatter them, so between blocks the lowest bid wins: d_i² / (g_i + b), in the input's own unit.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from openworld.parts import Part
from openworld.recognition import spacing
from openworld.recognition.algebra import centre_of, invert_cholesky, squared_distances, squared_norms, unit_of
from openworld.recognition.examples import FEW, Examples, owners_of, stack
from openworld.recognition.experts import Expert

GAMMA = 0.6  # γ: at an example's 10th neighbour, the kernel has fallen by about half
RIDGE = 0.1  # λ: lets near-duplicates with different labels disagree
ABATING = 0.1  # α: mild, so that the kernel sum picks the class wherever it has an opinion
FLOOR = 1e-3  # where the sum has none, distance alone still ranks items
BID_FLOOR = 0.2  # b: where no sum has an opinion, the nearest example decides
BOOST = 0.5  # a class with 1/k of the usual examples has its sum raised by k to this power
WIDENING = 0.2  # and its squared distances cut by k to this power, which fades to 0 as the class reaches FEW
_LOWEST_EXPONENT = -18.0  # smaller kernel values change nothing, and their products are denormal and slow
_TOUCHING = 1e-3  # as an exponent; between copies of an item in two blocks, the sums decide
_NO_EXAMPLE = -1e30  # as an exponent; finite, so that a weight of 0 removes it
_FLOAT32_RANGE = 2e3  # beyond this ratio of squared norm to squared spacing, float32 rounds distances visibly


class Loan(NamedTuple):
    """Rows of a neighbouring class, which teach the block's own classes where they end."""

    lender: Examples
    rows: np.ndarray


class Scores(NamedTuple):
    """A row for each item."""

    exponents: np.ndarray  # −γ d² / s, to each of the members' own examples
    sums: np.ndarray  # for each class, members first and then lenders
    nearest: np.ndarray  # the highest exponent, for each member
    costs: np.ndarray  # −log f_i, for each member


class Claims(NamedTuple):
    """For each item, a block's best class."""

    classes: np.ndarray
    costs: np.ndarray
    bids: np.ndarray
    signs: np.ndarray  # of strangeness, as `surprise` describes them


@dataclass(frozen=True, eq=False)
class Kernel:
    """`part` also holds how each row, borrowed or not, fared when left out of the solve."""

    members: tuple[Examples, ...]
    loans: tuple[Loan, ...]
    experts: Mapping[int, Expert]  # by member; each replaces that member's g_i
    part: Part

    @classmethod
    def fit(cls, members: tuple[Examples, ...], loans: tuple[Loan, ...], experts: Mapping[int, Expert]) -> Self:
        vectors = _rows(members, loans)
        owners = owners_of([*map(len, members), *(len(loan.rows) for loan in loans)])
        sizes = np.array([*map(len, members), *(len(loan.lender) for loan in loans)])
        own = int(sizes[: len(members)].sum())
        centre, unit, distances, spread = _measure(vectors, owners, sizes, own)
        exponents = np.multiply(distances, -GAMMA / spread.scale, out=distances)
        weights, left_out_sums = _solve(exponents, np.eye(len(sizes), dtype=np.float32)[owners])

        usual = np.median(sizes[owners])
        boosts = np.maximum(1, min(FEW, usual) / sizes) ** BOOST
        widths = np.maximum(1, usual / sizes) ** (WIDENING * np.maximum(0, 1 - sizes / FEW))
        np.fill_diagonal(exponents, _NO_EXAMPLE)
        starts = _starts(members)
        gaps = np.maximum.reduceat(exponents[:own, :own], starts, axis=1)[np.arange(own), owners[:own]] / -GAMMA
        radii, has_classmates = spread.radii * widths[owners], np.repeat(sizes > 1, sizes)[:own]
        reach = spacing.reach(np.where(has_classmates, gaps, 0), spread.radii[:own], starts)
        arrays: dict[str, np.ndarray] = {
            "centre": centre,
            "weights": (weights * boosts).astype(np.float16),  # rounds a sum by about 0.001, and halves a snapshot
            "widths": widths[: len(members)],
            "radii": radii[:own].astype(np.float32),
            "reach": reach,
        }
        meta = {"unit": unit * (spread.scale / GAMMA) ** 0.5, "dtype": distances.dtype.name}
        kernel = cls(members, loans, experts, Part(arrays, meta))
        scores = kernel._scores(vectors, exponents[:, :own], left_out_sums * boosts)
        # A borrowed row matters only if its own class loses here: a fresh item like it might then stay.
        rows = np.flatnonzero((owners < len(members)) | (scores.sums.argmax(axis=1) != owners))
        claims = kernel.claims(Scores(*(column[rows] for column in scores)))
        arrays |= claims._replace(classes=claims.classes.astype(np.uint8))._asdict()
        return cls(members, loans, experts, Part(arrays | {"rows": rows.astype(np.uint16)}, meta))

    def score(self, vectors: np.ndarray) -> Scores:
        """A far item may overflow on the way. It then fails the test against τ, as it should."""
        examples, weights = self._operands
        items = np.empty((len(vectors), examples.shape[1]), examples.dtype)
        points = items[:, :-2]
        np.subtract(vectors, self.part.arrays["centre"], out=points, dtype=examples.dtype)
        points /= self.part.meta["unit"]
        items[:, -2], items[:, -1] = 1, np.vecdot(points, points)
        exponents = items @ examples.T
        values = np.maximum(exponents, _LOWEST_EXPONENT, dtype=np.float32)
        sums = np.exp(values, out=values) @ weights
        return self._scores(vectors, exponents[:, : len(self._owners)], sums)

    def claims(self, scores: Scores) -> Claims:
        members = scores.costs.argmin(axis=1)
        at = np.arange(len(members)), members
        costs, sums = scores.costs[at], scores.sums[at].clip(0, 1)
        bids = self._units[members] * (_TOUCHING - np.minimum(scores.nearest[at], 0)) / (sums + BID_FLOOR)
        exponents = np.where(self._owners == members[:, None], scores.exponents, _NO_EXAMPLE)
        signs = np.empty((len(members), 3))
        signs[:, 0], signs[:, 1] = sums, (exponents * self._isolating).min(axis=1)
        exponents.sort()  # faster than a partition, which the ties slow down
        signs[:, 2] = np.vecdot(exponents[:, -self._crowds.shape[1] :], self._crowds[members])
        return Claims(members, costs, np.where(costs < np.inf, bids, np.inf), signs)

    def _scores(self, vectors: np.ndarray, exponents: np.ndarray, sums: np.ndarray) -> Scores:
        for member, expert in self.experts.items():
            sums[:, member] = expert.probability(vectors)
        logs = np.log(np.minimum(np.maximum(sums[:, : len(self.members)], FLOOR), 1))
        nearest = np.maximum.reduceat(exponents, self._starts, axis=1)
        return Scores(
            exponents, sums, nearest, np.where(nearest >= self._limits, nearest * (-ABATING / GAMMA) - logs, np.inf)
        )

    @property
    def scale(self) -> float:
        return float(GAMMA * self.part.meta["unit"] ** 2)

    @cached_property
    def _operands(self) -> tuple[np.ndarray, np.ndarray]:
        """Examples as [2z, −‖z‖², −1], so that one product with items as [x, 1, ‖x‖²] gives every exponent."""
        points = np.subtract(_rows(self.members, self.loans), self.part.arrays["centre"], dtype=self.part.meta["dtype"])
        points /= self.part.meta["unit"]
        norms = squared_norms(points)
        examples = np.column_stack([2 * points, -norms, np.full_like(norms, -1)])
        return examples, self.part.arrays["weights"].astype(np.float32)

    @cached_property
    def _starts(self) -> np.ndarray:
        return _starts(self.members)

    @cached_property
    def _owners(self) -> np.ndarray:
        return owners_of([*map(len, self.members)])

    @cached_property
    def _limits(self) -> np.ndarray:
        return np.asarray(-GAMMA * self.part.arrays["reach"], self.part.meta["dtype"])

    @cached_property
    def _isolating(self) -> np.ndarray:
        return np.asarray(-1 / GAMMA / self.part.arrays["radii"])

    @cached_property
    def _units(self) -> np.ndarray:
        """For each member, the squared distance at which an exponent is −1."""
        return np.asarray(self.part.meta["unit"] ** 2 / self.part.arrays["widths"])

    @cached_property
    def _crowds(self) -> np.ndarray:
        """For each member, weights that turn its highest exponents into a mean squared distance.

        The mean is over √n of its n examples, so that a few stray or mislabelled ones vouch for nothing.
        """
        counts = np.sqrt([*map(len, self.members)]).astype(int)
        nearest = np.arange(counts.max())[::-1] < counts[:, None]
        return np.asarray(nearest * (-self._units / counts)[:, None])


def _rows(members: Sequence[Examples], loans: Sequence[Loan]) -> np.ndarray:
    return np.concatenate([stack(members), *(loan.lender.vectors[loan.rows] for loan in loans)])


def _starts(members: Sequence[Examples]) -> np.ndarray:
    return np.cumsum([0, *map(len, members[:-1])])


def _measure(
    vectors: np.ndarray, owners: np.ndarray, sizes: np.ndarray, own: int
) -> tuple[np.ndarray, float, np.ndarray, spacing.Spacing]:
    """Squared distances between all rows, from a centre and in a unit; in float64 only if heavy tails demand it."""
    centre = centre_of(vectors[:own])
    offsets = np.subtract(vectors, centre, dtype=np.float64)
    unit = unit_of(offsets if offsets.any() else centre)
    offsets /= unit
    for dtype in (np.float32, np.float64):
        points = offsets.astype(dtype)
        distances = squared_distances(points, points)
        np.fill_diagonal(distances, 0)
        spread = spacing.measure(distances, owners, sizes, own, to_origin=float(squared_norms(centre / unit)))
        if (squared_norms(points) <= _FLOAT32_RANGE * spread.scale * np.minimum(spread.radii, 1)).all():
            break
    return centre, unit, distances, spread


def _solve(exponents: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and the sums that each row would get had it been left out: Y − A / diag((K + λI)⁻¹)."""
    ridge = RIDGE
    while True:
        factor = np.maximum(exponents, _LOWEST_EXPONENT, dtype=np.float32)
        np.exp(factor, out=factor)
        np.fill_diagonal(factor, 1 + ridge)
        try:
            invert_cholesky(factor)
        except np.linalg.LinAlgError:  # rows spread over more magnitudes than float64 has digits
            ridge *= 10
        else:
            weights = factor.T @ (factor @ targets)
            return weights, targets - weights / np.einsum("ij,ij->j", factor, factor)[:, None]
